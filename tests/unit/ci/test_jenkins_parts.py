"""Jenkins URLs, stages and build records, in more variants than the fake server produces."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.ci.jenkins.builds import BuildRecord
from bot.ci.jenkins.stages import Node, list_leaf_stages
from bot.ci.jenkins.urls import BuildAddress, parse_build_addresses

ROOT = "https://ci.example.com/jenkins"
HEAD, BASE = "a" * 40, "b" * 40


@pytest.mark.parametrize(
    ("path", "jobs"),
    [
        ("/job/shop/12/", [("shop",)]),
        ("/job/acme/job/shop/job/PR-7/12/display/redirect?page=tests", [("acme", "shop", "PR-7")]),
        ("/view/All/job/shop/job/feature%252Fx/12/console", [("shop", "feature%2Fx")]),
        ("/job/job/job/my%20shop/12/testReport/a/b/", [("job", "my shop")]),
        ("/blue/organizations/jenkins/acme%2Fshop/detail/feature%2Fx/12/pipeline/5", [("acme", "shop", "feature%2Fx")]),
        ("/blue/organizations/jenkins/shop/detail/shop/12/tests", [("shop",), ("shop", "shop")]),
        ("/job/shop/display/redirect", []),
        ("/job/shop/12/coverage", []),
        ("/job/../job/shop/12/", []),
        ("/job/a%2F..%2F..%2Fscript/12/", []),
        ("-old/job/shop/12/", []),
    ],
)
def test_build_urls_are_parsed(path, jobs):
    assert parse_build_addresses(ROOT + path, ROOT) == [BuildAddress(names, 12) for names in jobs]


@pytest.mark.parametrize(
    ("root", "is_ours"),
    [
        ("https://CI.example.com:443/jenkins", True),
        ("https://ci.example.com", False),
        ("https://ci.example.com:8443/jenkins", False),
        ("https://ci.example.com.example.net/jenkins", False),
        ("https://ci.example.com@example.net/jenkins", False),
        ("https://[/jenkins", False),
    ],
)
def test_url_must_be_under_the_root(root, is_ours):
    assert bool(parse_build_addresses(f"{root}/job/shop/12/", ROOT)) == is_ours


@given(st.text("ab/% #?é+", min_size=1))
def test_classic_and_blue_ocean_urls_give_one_address(branch):
    address = BuildAddress(("shop", branch.replace("%", "%25").replace("/", "%2F")), 3)
    blue_ocean_url = f"{ROOT}/blue/organizations/jenkins/shop/detail/{quote(branch, safe='')}/3/"
    assert (
        parse_build_addresses(f"{ROOT}/{address.path}/", ROOT)
        == parse_build_addresses(blue_ocean_url, ROOT)
        == [address]
    )


def build_node(number, name, parent, start, seconds, result="SUCCESS", kind="STAGE"):
    times = {"startTime": f"2026-01-02T03:04:{start:02}.000+0000", "durationInMillis": seconds * 1000}
    return Node(id=str(number), displayName=name, firstParent=parent, result=result, type=kind, **times)


def test_stages_within_branches_are_named_by_their_path():
    nodes = [
        build_node(3, "Build", None, 0, 5),
        build_node(6, "Test", 3, 5, 30, "FAILURE"),
        build_node(8, "linux", 6, 5, 20, "FAILURE", "PARALLEL"),
        build_node(9, "windows", 6, 5, 30, "FAILURE", "PARALLEL"),
        build_node(12, "unit", 8, 6, 9),
        build_node(13, "unit", 9, 6, 9),
        build_node(20, "system", 12, 15, 10, "FAILURE"),
        build_node(30, "Deploy", 20, 35, 0, "NOT_BUILT"),
    ]
    assert {stage.name: stage.conclusion for stage in list_leaf_stages(nodes)} == {
        "Build": "success",
        "Test / linux / unit": "success",
        "Test / linux / system": "failure",
        "Test / windows": "failure",
        "Test / windows / unit": "success",
        "Deploy": "skipped",
    }


def build_record(*actions, number=1):
    return BuildRecord(number=number, building=False, timestamp=1767322245000, actions=[None, {}, *actions])


def build_checkout_action(commit):
    return {"lastBuiltRevision": {"SHA1": commit}}


def test_a_shared_librarys_commit_is_not_the_builds():
    build = build_record(build_checkout_action(BASE), {"revision": 4711}, {"revision": {"hash": HEAD}})
    assert (build.has_built_commit(HEAD), build.has_built_commit(BASE)) == (True, False)


@pytest.mark.parametrize(("merge", "same"), [(True, False), (False, True)])
def test_the_base_matters_only_to_a_merge(merge, same):
    one, other = (
        build_record({"revision": {"pullHash": HEAD, "merge": merge, "target": {"hash": base}}}) for base in "12"
    )
    assert (one.inputs == other.inputs) == same


def test_pull_request_builder_merge_is_identified_by_its_checkout():
    head = {"parameters": [{"name": "ghprbActualCommit", "value": HEAD}]}
    one, other = (
        build_record(head, build_checkout_action("1" * 40)),
        build_record(head, build_checkout_action("2" * 40)),
    )
    assert one.has_built_commit(HEAD) and one.inputs != other.inputs
