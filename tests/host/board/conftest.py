import pytest


@pytest.fixture
def interpreter(request):
    """The name that a test was given, once that interpreter is known to be here."""
    if request.param == "micropython":
        request.getfixturevalue("micropython")
    return request.param
