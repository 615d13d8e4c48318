from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import title_contains
from selenium.webdriver.support.wait import WebDriverWait

from bot import clock
from bot.db.models.repositories import Activity
from bot.domain.failure import Failure
from tests.support.chromium import CHROMEDRIVER_PATH, CHROMIUM_PATH, emulate_device, start_chromium
from tests.support.dashboard import build_timeout_failure

HOSTILE_TEXT = '"><img id=planted src=x><script>document.title=1</script>{{ 7*7 }}[a](javascript:b)::</title></svg>'

# The lowest contrast of any text against its background, by WCAG's formula.
MIN_CONTRAST_SCRIPT = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
const luminance = colours => {
  for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(c => ((c / 255 + .055) / 1.055) ** 2.4);
  return .2126 * r + .7152 * g + .0722 * b + .05;
};
const getBackgrounds = node =>
  node ? [...getBackgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : [];
const texts = [...document.body.querySelectorAll("*")].filter(
  node => [...node.childNodes].some(child => child.nodeType == Node.TEXT_NODE && child.data.trim()));
return Math.min(...texts.map(node => {
  const ratio = luminance([getComputedStyle(node).color]) / luminance(getBackgrounds(node));
  return Math.max(ratio, 1 / ratio);
}));
"""


@pytest.fixture(scope="module")
def browser(servers, site):
    assert CHROMIUM_PATH and CHROMEDRIVER_PATH, "chromium or chromedriver is not installed"
    with start_chromium() as browser:
        browser.get(f"{site.url}/login")
        yield browser


@pytest.fixture(scope="module")
def pages(demo_history):
    flake = demo_history.fetch_json()["costliest"][0]["id"]
    pull = next(
        item["pull"] for item in demo_history.fetch_json(f"/flakes/{flake}")["occurrences"]["items"] if item["pull"]
    )
    paths = ("", "/flakes", f"/flakes/{flake}", "/activity", f"/activity?pull={pull}", "/settings")
    return [demo_history.site.url + demo_history.path + path for path in paths]


def press_keys(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def focus_with_tab(browser, selector):
    for _ in range(30):
        press_keys(browser, Keys.TAB)
        if browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
            assert browser.switch_to.active_element.value_of_css_property("outline-style") == "solid"
            return
    pytest.fail(f"the keyboard does not reach {selector}")


def wait_for_page(browser, title):
    WebDriverWait(browser, 60).until(title_contains(title))
    return browser.find_element(By.TAG_NAME, "main").text


def has_overflow(browser):
    return browser.execute_script("return document.documentElement.scrollWidth > innerWidth")


def test_keyboard_reaches_flake_page_from_sign_in(browser, pages):
    emulate_device(browser)
    browser.delete_all_cookies()
    browser.get(pages[0])
    focus_with_tab(browser, ".button")
    press_keys(browser, Keys.ENTER)
    assert "What to fix first" in wait_for_page(browser, "Overview")
    focus_with_tab(browser, "[type=search]")
    press_keys(browser, "saved card", Keys.ENTER)
    assert "1 flake cost" in wait_for_page(browser, "Flakes")
    focus_with_tab(browser, "tbody a.name")
    press_keys(browser, Keys.ENTER)
    page = wait_for_page(browser, "test_pay_with_saved_card")
    assert all(part in page for part in ("Likely cause", "@acme/payments", "wait_for_selector", "filed #"))
    assert browser.find_elements(By.CSS_SELECTOR, ".chart rect")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (768, "light"), (320, "dark")])
def test_pages_fit_have_contrast_and_load_only_own_resources(site, browser, pages, width, scheme):
    emulate_device(browser, width, scheme=scheme)
    browser.get_log("browser")
    for page in pages:
        browser.get(page)
        assert "Generated data" in browser.find_element(By.CLASS_NAME, "notice").text
        assert not has_overflow(browser), page
        assert all(name.size["width"] > 100 for name in browser.find_elements(By.CLASS_NAME, "name")[:3]), page
        assert browser.execute_script(MIN_CONTRAST_SCRIPT) >= 4.5, page
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(item => item.name)")
        assert loaded and all(url.startswith(f"{site.url}/static/") for url in loaded)
    assert browser.get_log("browser") == []
    is_dark = (
        browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color") == "rgba(17, 21, 28, 1)"
    )
    assert is_dark == (scheme == "dark")


def test_hostile_names_stay_text(site, browser, history):
    failure = replace(
        build_timeout_failure("x"),
        test=HOSTILE_TEXT + "W" * 500,
        message=HOSTILE_TEXT,
        excerpt=HOSTILE_TEXT * 9,
        seed=HOSTILE_TEXT,
    )
    group_id = history.add_run(
        failure, Failure(message=HOSTILE_TEXT), pull=1, job=HOSTILE_TEXT, url="javascript:alert(1)", rerun=False
    )
    history.add_issue(group_id, HOSTILE_TEXT)
    about = {"repository_id": history.id, "created_at": clock.now(), "pull_number": 1, "failure_group_id": group_id}
    history.merge_row(Activity(**about, actor=HOSTILE_TEXT, action=HOSTILE_TEXT, reason=HOSTILE_TEXT))
    emulate_device(browser, 320)
    for path in (
        "",
        f"/flakes?q={HOSTILE_TEXT}&owner={HOSTILE_TEXT}",
        f"/flakes/{group_id}",
        "/activity",
        "/activity?pull=1",
    ):
        browser.get(site.url + history.path + path)
        assert HOSTILE_TEXT in browser.find_element(By.TAG_NAME, "main").text, path
        assert not browser.find_elements(By.CSS_SELECTOR, "#planted, script, [href^=javascript]"), path
        assert not has_overflow(browser), path
    assert "default-src 'none'" in site.fetch_page(history.path).headers["Content-Security-Policy"]


def test_organization_page_and_owner_filter_fit_phone(site, browser, demo_history):
    emulate_device(browser, 320)
    for path in ("/orgs/acme", f"{demo_history.path}/flakes"):
        browser.get(f"{site.url}{path}?owner=@acme/payments")
        assert not has_overflow(browser), path
        assert browser.execute_script(MIN_CONTRAST_SCRIPT) >= 4.5, path
        search_box, owner_filter = (browser.find_element(By.NAME, name) for name in ("q", "owner"))
        assert owner_filter.size["width"] == search_box.size["width"] > 200, path


def test_writer_quarantines_with_form(site, browser, history):
    emulate_device(browser)
    browser.get(f"{site.url}{history.path}/flakes/{history.add_run(build_timeout_failure('test_pay'))}")
    browser.find_element(By.NAME, "reason").send_keys("slow sandbox")
    browser.find_element(By.XPATH, "//button[.='Quarantine']").click()
    WebDriverWait(browser, 60).until(lambda _: browser.find_elements(By.XPATH, "//button[.='End quarantine']"))
    assert "slow sandbox" in browser.find_element(By.CLASS_NAME, "events").text
