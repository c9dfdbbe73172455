"""Django's settings, from the environment or a `.env` file in the working folder. See docs/settings.md."""

import os
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import SimpleLazyObject

from dashboard.runtime.data_folder import read_secret
from dashboard.runtime.environment import Environment, bracketed

# Set by `threadboard demo`, which also points the API settings at its simulator.
THREADBOARD_DEMO = os.environ.get("THREADBOARD_DEMO") == "1"
_env = Environment.for_demo() if THREADBOARD_DEMO else Environment.load()

ANTHROPIC_API_KEY = _env.header("ANTHROPIC_API_KEY")
ANTHROPIC_AUTH_TOKEN = _env.header("ANTHROPIC_AUTH_TOKEN")
ANTHROPIC_AUTH_TOKEN_FILE = _env.file("ANTHROPIC_AUTH_TOKEN_FILE")
ANTHROPIC_BASE_URL = _env.base_url("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
if ANTHROPIC_AUTH_TOKEN and not ANTHROPIC_API_KEY and "@" in urlsplit(ANTHROPIC_BASE_URL).netloc:
    raise ImproperlyConfigured("ANTHROPIC_AUTH_TOKEN and a login in ANTHROPIC_BASE_URL need the same header. Drop one.")
ANTHROPIC_WEBHOOK_SIGNING_KEY = _env.signing_key("ANTHROPIC_WEBHOOK_SIGNING_KEY")
_env.apply_network_variables("" if THREADBOARD_DEMO else ANTHROPIC_BASE_URL)
THREADBOARD_DIALECT = _env.choice("THREADBOARD_DIALECT", ("auto", "current", "preview"))
THREADBOARD_EXTRA_BETAS = _env.words("THREADBOARD_EXTRA_BETAS")
THREADBOARD_WORKSPACE_ID = _env.header("THREADBOARD_WORKSPACE_ID")
THREADBOARD_READS_PER_MINUTE = _env.count("THREADBOARD_READS_PER_MINUTE", 1200 if THREADBOARD_DEMO else 300, least=1)
THREADBOARD_MAX_STREAMS = _env.count("THREADBOARD_MAX_STREAMS", 500, least=0)
THREADBOARD_RETENTION_DAYS = _env.count("THREADBOARD_RETENTION_DAYS", 0, least=0)
THREADBOARD_URL = _env.origin("THREADBOARD_URL")
THREADBOARD_NOTIFY_URLS = _env.secret_urls("THREADBOARD_NOTIFY_URLS")
THREADBOARD_NOTIFY_GROUP_URLS = _env.named_secret_urls("THREADBOARD_NOTIFY_GROUP_URLS")
THREADBOARD_NOTIFY_ESCALATE_AFTER = _env.count("THREADBOARD_NOTIFY_ESCALATE_AFTER", 300, least=0)
THREADBOARD_NOTIFY_AFTER = _env.count("THREADBOARD_NOTIFY_AFTER", 15, least=0)
THREADBOARD_NOTIFY_REMIND_AFTER = _env.count("THREADBOARD_NOTIFY_REMIND_AFTER", 900, least=0)
THREADBOARD_NOTIFY_BLIND_AFTER = _env.count("THREADBOARD_NOTIFY_BLIND_AFTER", 60, least=1)
THREADBOARD_NOTIFY_INPUT = _env.switch("THREADBOARD_NOTIFY_INPUT")
THREADBOARD_OIDC_ISSUER = _env.issuer(
    "THREADBOARD_OIDC_ISSUER", "THREADBOARD_OIDC_CLIENT_ID", "THREADBOARD_OIDC_CLIENT_SECRET"
)
THREADBOARD_OIDC_CLIENT_ID = _env.header("THREADBOARD_OIDC_CLIENT_ID")
THREADBOARD_OIDC_CLIENT_SECRET = _env.header("THREADBOARD_OIDC_CLIENT_SECRET")
THREADBOARD_OIDC_CLAIM = _env.text("THREADBOARD_OIDC_CLAIM", "groups")
THREADBOARD_OIDC_ROLES = _env.pairs(
    "THREADBOARD_OIDC_ROLES", "admin=platform, approver=on-call, viewer=staff", ("viewer", "approver", "admin")
)
THREADBOARD_OIDC_GROUPS = _env.pairs("THREADBOARD_OIDC_GROUPS", "dba=database-admins, release=release-managers")
THREADBOARD_PASSWORD_LOGIN = _env.switch("THREADBOARD_PASSWORD_LOGIN", default=True)
if not (THREADBOARD_PASSWORD_LOGIN or THREADBOARD_OIDC_ISSUER):
    raise ImproperlyConfigured("THREADBOARD_PASSWORD_LOGIN can be off only when THREADBOARD_OIDC_ISSUER is set.")
FORWARDED_ALLOW_IPS = _env.networks("FORWARDED_ALLOW_IPS", "127.0.0.1 ::1")
SERVED_URL = ""  # Where this process listens, once it does.

DATA_DIR = _env.folder("THREADBOARD_DATA_DIR", platformdirs.user_data_dir("threadboard"))
if THREADBOARD_DEMO:
    DATA_DIR /= "demo"
DATABASES = {"default": _env.database("DATABASE_URL", DATA_DIR / "threadboard.sqlite3")}
REDIS_URL = _env.redis("REDIS_URL")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Lazy, so that a command that only reads creates neither the folder nor the secret.
SECRET_KEY = _env.secret("THREADBOARD_SECRET_KEY") or SimpleLazyObject(lambda: read_secret(DATA_DIR))

DEBUG = False
USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"
ROOT_URLCONF = "dashboard.urls"

INSTALLED_APPS = [
    "dashboard",  # First, so that its commands replace those of the same name.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "django_htmx",
    "dashboard.store",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.api.middleware.ApiRoutesMiddleware",
    "dashboard.web.common.middleware.PageHeadersMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "dashboard.web.common.middleware.ExactOriginCsrfMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.web.secrets.middleware.MaskingMiddleware",
    "dashboard.web.common.middleware.FormReplyMiddleware",
    "dashboard.web.common.middleware.SignInMiddleware",
    "dashboard.web.common.incomplete_sessions.IncompleteSessionMiddleware",
    "axes.middleware.AxesMiddleware",
]

# A wheel carries both folders inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
_TAGS = "dashboard.web.templatetags"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,  # Django wraps these loaders in its cached one.
        "OPTIONS": {
            "builtins": ["django.templatetags.static", f"{_TAGS}.figures", f"{_TAGS}.threadboard"],
            "libraries": {"summaries": f"{_TAGS}.summaries"},
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.web.common.status_bar.context",
                "dashboard.web.common.navigation.context",
            ],
        },
    }
]
FORM_RENDERER = "dashboard.web.common.forms.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]

# Loopback is always allowed, for health checks and for proxies that do not pass the host on.
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if THREADBOARD_URL:
    ALLOWED_HOSTS.append(bracketed(urlsplit(THREADBOARD_URL).hostname or ""))
    CSRF_TRUSTED_ORIGINS = [THREADBOARD_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = THREADBOARD_URL.startswith("https:")
# Cookies ignore the port, so the demo and a real server on one host need different names.
_cookie = "threadboard_demo" if THREADBOARD_DEMO else "threadboard"
SESSION_COOKIE_NAME = f"{_cookie}_session"
CSRF_COOKIE_NAME = f"{_cookie}_csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "dashboard.web.people.sign_in.csrf_failure"
SECURE_REFERRER_POLICY = "same-origin"

AUTH_USER_MODEL = "store.User"
# A login lasts only while its backend is listed, so turning passwords off also ends the logins made with one.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *(["django.contrib.auth.backends.ModelBackend"] if THREADBOARD_PASSWORD_LOGIN else []),
    "dashboard.web.people.logins.PasswordlessBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "inbox"

# By name and address together: behind a proxy, everyone may share one address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "dashboard.web.people.logins.lockout_name"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "dashboard.web.common.error_pages.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"safe": {"()": "dashboard.runtime.logs.SafeFormatter"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "safe"},
        "none": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "dashboard": {"level": "INFO"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        # The page that refuses an unknown host says what to do; Django's traceback points at the wrong setting.
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "axes": {"level": "ERROR"},
        "psycopg.pool": {"level": "ERROR"},  # It warns at every try to reconnect; whoever needed it says so once.
        # Both quote the URLs of alerts, which hold secrets.
        "apprise": {"handlers": ["none"], "propagate": False, "level": "DEBUG"},  # `channels` reads why a try failed.
        "urllib3": {"handlers": ["none"], "propagate": False},
    },
}

SETTINGS_WARNINGS = _env.warnings()  # Last, since a name is known by having been read above.
