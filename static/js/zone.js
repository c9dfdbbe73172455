// Tells the server the reader's time zone. A page that was drawn for another zone, before the server knew, loads again.

const YEAR_SECONDS = 365 * 86400;

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `threadboard_zone=${zone}`;
const isStored = () => document.cookie.split("; ").includes(cookie);

const wasStored = isStored();
document.cookie = `${cookie}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
const assumed = document.querySelector("[name=tz][data-assumed]");
if (assumed && assumed.value !== zone && !wasStored && isStored()) location.reload();
