import functools
from unittest.mock import Mock

import pytest

import sweep
from tests.sweep.sweeps import workers_in_this_process


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_here(here, monkeypatch):
    """``sweep.run`` without worker processes."""
    monkeypatch.setattr("sweep.engine.driver.open_workers", workers_in_this_process)
    return functools.partial(sweep.run, progress=False)


@pytest.fixture
def cli(run_here, monkeypatch, capsys):
    """The command in this process, giving its exit status and all that it printed."""
    from sweep.cli.app import main

    monkeypatch.setattr("sweep.cli.app.gc", Mock())  # the command tunes it for a process of its own

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["sweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        return ending.value.code, printed.out + printed.err

    return call
