"""Every shipped spec reproduces its recorded metrics."""

import pytest
from stored.recorded_metrics import is_recorded_platform, list_spec_names, measure_spec, read_record

# These multiply no matrices, so their results are the same on every platform.
PORTABLE_SPECS = ("epsilon_safe.toml", "handcrafted_lap.toml", "safe_on.toml", "unsafe_on.toml")


@pytest.mark.usefixtures("in_process_sweep_worker")
@pytest.mark.parametrize("spec_name", list_spec_names())
def test_short_run_equals_recorded_metrics(spec_name, tmp_path):
    if spec_name not in PORTABLE_SPECS and not is_recorded_platform():
        pytest.skip("the metrics were recorded with another CPU or other library versions")

    assert measure_spec(spec_name, tmp_path) == read_record()["metrics"][spec_name]
