"""Fetches the bodies that a page leaves for later, as a browser does when its rows are opened."""

import re


def opened(client, markup):
    return "".join(client.get(address).text for address in re.findall(r'hx-get="(/bodies/[^"]*)"', markup))
