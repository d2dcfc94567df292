"""Creating a method from its name. Only the module of the selected method is imported."""

from collections.abc import Callable

from cocut.coseg.method import Method
from cocut.models.errors import CocutError
from cocut.models.model import Model, load_model, load_pretrained_model
from cocut.models.validation import validate_model
from cocut.ranker.cues.names import CUE_NAMES
from cocut.ranker.options import DEFAULT_METHOD, Options


def _create_classic_method(model: Model, options: Options) -> Method:
    from cocut.ranker.methods.classic import ClassicMethod

    return ClassicMethod.from_options(model, options)


def _create_deep_method(model: Model, options: Options) -> Method:
    from cocut.ranker.methods.deep import DeepMethod

    return DeepMethod.from_options(model, options)


def _create_format1_method(model: Model, options: Options) -> Method:
    from cocut.ranker.methods.format1 import Format1Method

    return Format1Method.from_options(model, options)


METHOD_FACTORIES: dict[str, Callable[[Model, Options], Method]] = {  # by `Model.implementation`
    "classic": _create_classic_method,
    "deep": _create_deep_method,
    "format1": _create_format1_method,
}


def create_method(model: Model, options: Options) -> Method:
    return METHOD_FACTORIES[model.implementation](model, options)


def resolve_model(options: Options) -> Model:
    """Load and validate `options.model` or, without it, the pretrained model."""
    if options.model is None:
        return load_pretrained_model(options.method or DEFAULT_METHOD)
    model = options.model if isinstance(options.model, Model) else load_model(options.model)
    source = "model" if model is options.model else options.model
    if options.method not in (None, model.method):
        raise CocutError(f"{source}: a {model.method} model, not a {options.method} one")
    if model.method not in METHOD_FACTORIES:
        raise CocutError(f"{source}: unknown method {model.method!r}")
    try:
        validate_model(model, CUE_NAMES[model.implementation])
    except CocutError as error:
        raise CocutError(f"{source}: {error}; train it again") from error
    return model
