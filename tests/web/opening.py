"""Fetches the bodies that a page leaves for later, as a browser does when its rows are opened."""

import re


def opened(client, markup):
    addresses = re.findall(r'hx-get="(/bodies/[^"]*)"', markup)
    return "".join(patch["html"] for address in addresses for patch in client.get(address).json()["patches"])
