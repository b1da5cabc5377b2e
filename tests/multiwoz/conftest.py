import pytest

from dlx_multiwoz.plugin import Multiwoz


@pytest.fixture(scope="session")
def reference_directory(test_data):
    if not (test_data / "multiwoz").is_dir():
        pytest.skip("DLX_TEST_DATA has no directory multiwoz")
    return test_data / "multiwoz"


@pytest.fixture(scope="session")
def real_simulator(reference_directory):
    return Multiwoz(data=reference_directory / "convlab3").build(None)


@pytest.fixture(scope="session")
def simulator():
    return Multiwoz().build(None)
