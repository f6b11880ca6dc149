"""Prints the JSON Schema of a background task.

python -m codewave.acp_server.task_schema > docs/background-task.schema.json
"""

import json

from codewave.records import BackgroundTask


def task_schema() -> str:
    schema = BackgroundTask.model_json_schema(mode="serialization")
    # Every field is always sent, whether or not it has a default.
    for model in (schema, *schema["$defs"].values()):
        model["required"] = list(model["properties"])
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2)


if __name__ == "__main__":
    print(task_schema())
