"""Users, bots and Apps. An account is identified by its login alone."""

import zlib

from bot.fakes.github.protocol import WEB_URL, Json

ACTIONS_APP_SLUG = "github-actions"


def compute_account_id(login: str) -> int:
    return zlib.crc32(login.lower().encode()) >> 2


def build_user_json(login: str, account_type: str = "User") -> Json:
    return {
        "login": login,
        "id": compute_account_id(login),
        "type": "Bot" if login.endswith("[bot]") else account_type,
        "html_url": f"{WEB_URL}/{login}",
    }


def build_app_json(slug: str) -> Json:
    return {"id": compute_account_id(slug), "slug": slug, "name": slug, "html_url": f"{WEB_URL}/apps/{slug}"}
