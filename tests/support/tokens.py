"""OAuth tokens, for the mocks that give and take them."""

import json
import secrets
import time

from s3_server import Reply


def json_reply(status, **members):
    return Reply(status, json.dumps(members).encode(), {"content-type": "application/json"})


class Tokens(set):
    """Those that are valid."""

    def give(self, as_text=False):
        """A machine's service on Azure gives the time of expiry, in a string."""
        self.add(token := f"token-{secrets.token_hex(8)}")
        life = {"expires_on": str(int(time.time()) + 3600)} if as_text else {"expires_in": 3599}
        return json_reply(200, access_token=token, token_type="Bearer", **life)
