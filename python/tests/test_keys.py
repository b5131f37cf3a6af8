import hashlib
import json
from typing import Any

import pytest
from conftest import CHECKOUT

import renderonce

VECTORS = json.loads((CHECKOUT / "crates/renderonce-keys/tests/recipe/keys.json").read_bytes())


def test_the_keys_agree_with_the_vectors() -> None:
    for case in VECTORS["chunk_keys"]:
        key = renderonce.batch_key(case["prefix"], case["items"], case["concurrency"])
        assert key == case["key"]
    for case in VECTORS["job_keys"]:
        assert renderonce.job_key(case["namespace"], **case["fields"]) == case["key"]
    for case in VECTORS["canonical"]:
        hashed = hashlib.sha256(f'n\n{{"namespace":{case["ascii"]}}}'.encode())
        assert renderonce.job_key("n", namespace=json.loads(case["json"])) == hashed.hexdigest()


def test_only_a_key_that_the_service_honours_passes() -> None:
    for key in VECTORS["valid_keys"]:
        renderonce.check_key(key)
    for key in [*VECTORS["invalid_keys"], None]:
        with pytest.raises(renderonce.InputError) as raised:
            renderonce.check_key(key)
        assert raised.value.code == "invalid_key"


@pytest.mark.parametrize("value", [float("nan"), 2**64, {2: "a", 10: "b"}, {"a"}, "\ud800"])
def test_what_cannot_be_hashed_as_the_recipe_would_is_refused(value: Any) -> None:
    with pytest.raises(renderonce.InputError):
        renderonce.job_key("avatars", sku=value)


def test_a_blank_namespace_is_refused() -> None:
    with pytest.raises(ValueError, match="blank"):
        renderonce.job_key(" ", sku="A-100")
