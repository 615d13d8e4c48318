"""The security headers of every page."""

from flask import Response

# No form-action: browsers apply it to redirects too, and GitHub may redirect users to their identity provider.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def add_security_headers(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "strict-origin"  # URLs may contain tokens.
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
