from codewave.acp_server.calls import heading


def test_an_mcp_tools_title_is_the_same_whatever_its_arguments():
    assert heading("mcp__db__query", '{"sql": "select 1"}')["title"] == "mcp__db__query"
    assert heading("Bash", "ls\n-l")["title"] == "Bash ls -l"
