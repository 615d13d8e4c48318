import random
import string
from dataclasses import replace

import pytest

from bot.domain.failure import ErrorDetail, Failure, Frame
from bot.parsing.redaction import redact_failure, redact_secrets

SECRET = "Zq8" * 12


@pytest.mark.parametrize(
    "text",
    [
        f"token ghp_{SECRET} was refused",
        f"ghs_12345_eyJhbGciOi.{SECRET}.{SECRET}",
        f"could not reach postgres://app:{SECRET}@db:5432/shop",
        f"headers={{'Authorization': 'Basic {SECRET}'}}",
        f"GET /blob?sv=1&sig={SECRET}&x=1",
        f'{{"api_key": "{SECRET}"}}',
        f"env: DEPLOY_TOKEN={SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\ncut short",
        f"POST https://hooks.slack.com/services/T000/B000/{SECRET} failed",
        f'"https:\\/\\/hooks.slack.com\\/services\\/T000\\/B000\\/{SECRET}"',
        f"https://discord.com/api/webhooks/1/{SECRET}",
        f"curl -s -u deploy:{SECRET} http://localhost",
        f"mysql -u root -p{SECRET} shop",
        f"docker login -u ci -p {SECRET}",
        f"Cookie: theme=dark; sid={SECRET}",
        f"Authorization: {SECRET}",
        f"Driver=x;Pwd={{{SECRET}}};Server=db",
        f"AccountName=shop;AccountKey={SECRET}==;EndpointSuffix=x",
        "password='Zq8 with Zq8 spaces'",
        f'password="a\\"{SECRET}"',
        f"invalid token: {SECRET}",
        f"API key = {SECRET}",
        f"next=%2Flogin%3Fa&token%3D{SECRET}",
        f"token={SECRET * 20}",
        f"https://{SECRET}@localhost/shop.git",
        "Server=db;Password=Zq8 and Zq8;Port=1",
        "password=Zq(8)Zq8",
        f"token_for_ci={SECRET}",
        f"TEST_DB_PASSWORD = {SECRET}",
    ],
)
def test_credentials_are_removed(text):
    assert "Zq8" not in redact_secrets(text)
    assert redact_secrets(redact_secrets(text)) == redact_secrets(text)


NAMES = [
    *("token", "password", "passwd", "passphrase", "secret", "secret key", "client secret", "api key", "x api key"),
    *("aws secret access key", "db password", "db pass", "refresh token", "private key", "secret key base"),
]
NAME_STYLES = [
    "_".join,
    "-".join,
    ".".join,
    lambda words: "_".join(words).upper(),
    lambda words: "-".join(words).title(),
    lambda words: "".join(map(str.title, words)),
    lambda words: words[0] + "".join(map(str.title, words[1:])),
]
TEMPLATES = [
    *("NAME=VALUE", "NAME: VALUE", "NAME = VALUE", "NAME = 'VALUE'", 'NAME := "VALUE"', ':NAME => "VALUE"'),
    *('{"NAME":"VALUE","a":1}', r'"{\"NAME\": \"VALUE\"}"', r"{\\\"NAME\\\":\\\"VALUE\\\"}", "{b'NAME': b'VALUE'}"),
    *("deploy --NAME VALUE --force", "deploy --NAME=VALUE", "['deploy', '--NAME', 'VALUE']", "-H 'NAME: VALUE'"),
    *("Server=db;NAME=VALUE;Port=1", "GET /v1?a=1&NAME=VALUE&b=2", "<NAME>VALUE</NAME>", "env['NAME'] = 'VALUE'"),
    *("Config(user=ci, NAME=VALUE)", "map[NAME:VALUE]"),
]


@pytest.mark.parametrize("seed", range(5))
def test_generated_assignments_are_redacted(seed):
    generator = random.Random(seed)
    for _ in range(400):
        alphabet = string.ascii_letters + string.digits + generator.choice(["", "-_", "+/", "!#%"])
        value = "fake0" + "".join(generator.choices(alphabet, k=generator.randint(7, 40)))
        name = generator.choice(NAME_STYLES)(generator.choice(NAMES).split())
        assignment = generator.choice(TEMPLATES).replace("NAME", name).replace("VALUE", value)
        result = redact_secrets(f"RuntimeError: refused {assignment}\nnext line")
        assert "fake0" not in result and value[-6:] not in result, assignment
        assert result.startswith("RuntimeError: refused ") and result.endswith("\nnext line")
        assert redact_secrets(result) == result


@pytest.mark.parametrize(
    "text", ["password: swordfish", "token=swordfish next", "--password swordfish -v", "db_password = swordfish"]
)
def test_password_without_digits_is_redacted(text):
    assert redact_secrets(text) == text.replace("swordfish", "[removed]")


@pytest.mark.parametrize(
    "text",
    [
        *("token = next(tokens)", "KeyError: 'password'", "http://localhost:8080/@me", "résumé"),
        *("assert token == expected", "unexpected token: ')'", "Unexpected token: 'else'", "max_tokens=100"),
        *("def login(password: str, token: Token | None = None):", "login(token=token, secret=self.secret)"),
        *("token = self.tokens[0]", "api_key = settings.API_KEY", 'secret = os.environ["SECRET"]', "token = new_token"),
        *("failed to get token: context deadline exceeded", "refresh token: oauth2: cannot fetch", "token: expired"),
        *("{'password': ['This field is required.']}", 'input("Password: ")', "token=***", "token=${TOKEN}"),
        *("--- PASS: TestLogin (0.01s)", "PWD=/home/runner/work", "token_count: 12345", "secret_name='billing'"),
        *("TokenError: unterminated", "tests/test_token.py:1234: in test_token", "auth::token::refresh", "key='name'"),
        *("missing secret: DATABASE_URL", "Run(CancellationToken cancellationToken = default)"),
        *("usage: deploy [--token TOKEN]", "--token is required", "test_reset_password: FAILED", "password=None"),
    ],
)
def test_ordinary_text_stays(text):
    assert redact_secrets(text) == text


def test_every_text_field_of_a_failure_is_redacted():
    text = f"password={SECRET}"
    fields = {"message": text, "statement": text, "frames": (Frame("login.py", statement=text),)}
    details = (ErrorDetail(**fields),)
    failure = Failure(text, **fields, excerpt=text, causes=details, other_errors=details)
    assert SECRET not in repr(redact_failure(replace(failure, logged=failure)))
