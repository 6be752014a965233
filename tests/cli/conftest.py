import json
import os

import pytest
from typer.testing import CliRunner

from divrec.cli.app import app
from tests.workers import without_settings

SHOP = "user,item,rating,timestamp,title,category\n" + "".join(
    f"u{user},i{item},{1 + (user + item) % 5},{1_600_000_000 + 100 * user + step},Thing {item},c{item % 3}\n"
    for user in range(20)
    for step, item in enumerate((user + 2 * k) % 30 for k in range(6))
)


@pytest.fixture
def divrec(tmp_path, monkeypatch):
    """Runs a command in this process, in a folder that holds shop.csv. `.json` is its output's lines."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - without_settings().keys():
        if not name.startswith("DIVREC_REQUIRE"):
            monkeypatch.delenv(name)
    (tmp_path / "shop.csv").write_text(SHOP)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        if result.stdout.startswith("{"):
            result.json = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run


@pytest.fixture
def shop(divrec):
    divrec("replay", "shop.csv")
    return divrec
