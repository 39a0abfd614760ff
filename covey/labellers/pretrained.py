"""Loading of a pretrained text encoder from the model hub or from a directory."""

from typing import Any

from covey._utils.optional import import_optional
from covey.errors import InputError


def load_pretrained(model_name: str) -> tuple[Any, Any]:
    """Load the tokenizer and the encoder, in evaluation mode. Remote code is never executed."""
    torch = import_optional("torch", "A pretrained transformer", "train")
    transformers = import_optional("transformers", "A pretrained transformer", "train")
    had_progress_bar = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(
            model_name, trust_remote_code=False, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model {model_name!r} cannot be loaded ({type(error).__name__}); check its name "
            "and the network connection, or pass the directory that contains it."
        ) from error
    finally:
        if had_progress_bar:
            transformers.logging.enable_progress_bar()
    return tokenizer, model.eval()
