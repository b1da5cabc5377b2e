import json

import pytest

from support import invoke_cli


@pytest.fixture
def create_domain(tmp_path):
    """Return a function that writes `content` to a file and runs `dlx domain new` on it.

    Its result has `.directory` and, on success, `.domain`: the output of `dlx domain show --json`.
    """

    def run_domain_new(content, *flags, file_name="cafes.csv"):
        file, directory = tmp_path / file_name, tmp_path / "domain"
        if content is not None:
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = invoke_cli("domain", "new", file, "--out", directory, "--force", *flags)
        result.directory = directory
        if result.exit_code == 0:
            result.domain = json.loads(invoke_cli("domain", "show", directory, "--json").stdout)
        return result

    return run_domain_new
