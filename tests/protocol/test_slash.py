import pytest

from codewave.errors import UsageError
from codewave.protocol.slash import completions, parse


@pytest.mark.parametrize(
    ("line", "name", "argument"),
    [
        ("/tasks", "tasks", ""),
        ("/TASKS \n", "tasks", ""),
        ("/shell  git add -p ", "shell", "git add -p"),
        ("/steer one\ntwo", "steer", "one\ntwo"),
    ],
)
def test_a_command_is_split_from_its_argument(line, name, argument):
    invocation = parse(line)
    assert (invocation.command.name, invocation.argument) == (name, argument)


@pytest.mark.parametrize(
    "line", ["hello", "/etc/hosts is wrong", "/main.py fails", " /clear", "/", "a /clear"]
)
def test_other_lines_are_prompts(line):
    assert parse(line) is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/taks", "Did you mean /tasks?"),
        ("/zzzz", "/help lists them"),
        ("/steer", "Type /steer TEXT"),
        ("/clear the cache folder", "takes nothing after it"),
    ],
)
def test_a_wrong_command_names_the_remedy(line, message):
    with pytest.raises(UsageError, match=message):
        parse(line)


def test_an_exact_name_is_completed_first():
    assert [command.name for command in completions("mode")] == ["mode", "model"]
