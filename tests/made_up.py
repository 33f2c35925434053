"""Secrets of no account, put together as the tests run so that none lies in the repository."""

import base64
import random
import string

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def chars(count, alphabet=LETTERS_AND_DIGITS, seed=0):
    return "".join(random.Random(f"{count} {seed}").choices(alphabet, k=count))


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


KEYS = {
    "openai": "sk" + "-proj-" + chars(48),
    "anthropic": "sk" + "-ant-api03-" + chars(93) + "AA",
    "deepseek": "sk" + "-" + chars(32, HEX),
    "groq": "gsk" + "_" + chars(52),
    "hugging-face": "hf" + "_" + chars(34, string.ascii_letters),
    "google": "AI" + "za" + chars(35),
    "aws": "AK" + "IA" + chars(16, string.ascii_uppercase + "234567"),
    "github": "ghp" + "_" + chars(36),
    "gitlab": "glpat" + "-" + chars(20),
    "slack": "xoxb" + f"-{chars(12, string.digits)}-{chars(13, string.digits)}-{chars(24)}",
    "stripe": "sk" + "_live_" + chars(25),
    "sendgrid": "SG" + f".{chars(22)}.{chars(43)}",
    "npm": "npm" + "_" + chars(36, seed=1),
    "jwt": ".".join([encoded('{"alg":"HS256"}'), encoded('{"sub":"1234567"}'), chars(43, seed=1)]),
}
# Where only its place marks a secret.
PLACES = [
    "postgres://app:{}@host",
    "postgresql+psycopg://app:{}@localhost:5432/shop",
    "redis://:{}@cache:6379/0",
    '{{"url": "amqp:\\/\\/app:{}@queue"}}',
    "host=db user=app password={} dbname=shop",
    "Server=db;User Id=sa;Pwd={};",
    "jdbc:mysql://db/shop?user=app&password={}&ssl=true",
    "Authorization: Bearer {}",
    "DB_PASSWORD={}",
    'API_KEY: str = "{}"',
    '{{"client_secret": "{}"}}',
    'os.environ.get("SECRET_KEY", "{}")',
]
KEY_LINES = [chars(64, seed=it) for it in range(6)]
PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE" + " KEY-----\n"]
)
