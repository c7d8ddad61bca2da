"""The values of a cube's ``status``. A sweep writes them, and the analyses read them."""

PENDING, DONE, FAILED = 0, 1, 2
