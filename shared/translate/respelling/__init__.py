"""Rewrites a chat request that uses the spellings of Responses or Messages, as Cursor's requests do.

Only the spelling changes. What is not recognised stays as it was sent, for the gateway's checks and the
provider to judge. The answer is an ordinary chat answer.
"""
