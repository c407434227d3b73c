"""A new user's first minute."""

from support import cli, cli_json


def test_what_init_writes_passes_as_it_is(tmp_path):
    cli("init", cwd=tmp_path)
    answer = cli_json("run", cwd=tmp_path)
    assert (answer["name"], answer["verdict"], len(answer["faults"])) == ("starter", "pass", 1)
