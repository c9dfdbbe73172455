"""The commands of `threadboard`, and what they share."""

# Kept out of the command modules, so that listing them needs no settings and creates no data folder.
COMMANDS = {
    "demo": "Try Threadboard on simulated sessions, with no key.",
    "serve": "Run the web server, and follow the workspace's sessions.",
    "follow": "Follow the workspace's sessions, with no web server.",
    "simulate": "Run the simulated API alone.",
    "add_user": "Add a person.",
    "changepassword": "Set a person's password.",
    "add_token": "Print a new API token for a person.",
    "sign_in_link": "Print a link that signs a person in once, with no password or sign-on provider.",
    "import_session": "Store saved sessions, and print each one's id.",
    "export_session": "Write a session to standard output, as JSON or Markdown.",
    "export_rules": "Write the rules to standard output, as YAML.",
    "apply_rules": "Make the rules match a YAML file, and print what is added, changed and removed.",
    "verify_audit": "Check that no audit entry was changed or removed, and print the head hash.",
    "prune": "Remove the sessions that are past THREADBOARD_RETENTION_DAYS.",
    "rebuild": "Derive everything again from the stored events, also while a server runs.",
    "backup": "Copy the SQLite database, also while it is in use.",
    "mark_restored": "Say that the database was restored from a snapshot, so that an admin must review it.",
    "doctor": "Check the key, the API, the database, Redis, the public address, webhooks, alert URLs and sign-on.",
    "check_follower": "Fail unless a follower is at work here; for a container's health check.",
}
