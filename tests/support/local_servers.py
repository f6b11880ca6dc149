"""Each of these makes a ModelServer answer as that program does when it serves `window` tokens."""


def _listed(server, **facts):
    server.pages["/v1/models"] = {"object": "list", "data": [{"id": "scripted"} | facts]}


def ollama(server, window):
    running = [{"model": "other:latest", "context_length": 1}]

    def load():
        running[1:] = [{"model": "scripted:latest", "context_length": window}]
        return {"done": True, "done_reason": "load"}

    _listed(server, owned_by="library")
    server.pages |= {"/api/ps": {"models": running}, "/api/generate": load}


def llama_cpp(server, window):
    _listed(server, owned_by="llamacpp", meta={"n_ctx_train": 262_144})
    server.pages["/props"] = {"default_generation_settings": {"n_ctx": window}}


def vllm(server, window):
    _listed(server, owned_by="vllm", max_model_len=window)


def lm_studio(server, window):
    instances = [{"id": "scripted", "config": {"context_length": window}}] if window else []
    _listed(server, owned_by="organization_owner")
    model = {"key": "scripted", "max_context_length": 262_144, "loaded_instances": instances}
    server.pages["/api/v1/models"] = {"models": [model]}


def older_lm_studio(server, window):
    _listed(server, owned_by="organization_owner")
    model = {"id": "scripted", "max_context_length": 262_144, "loaded_context_length": window}
    server.pages["/api/v0/models"] = {"data": [model]}
