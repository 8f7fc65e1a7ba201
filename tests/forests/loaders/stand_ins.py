"""A scikit-learn forest has no file, so its arrays are stored, and a look-alike is made of them."""

from types import SimpleNamespace

_TREE = [
    "children_left",
    "children_right",
    "feature",
    "threshold",
    "missing_go_to_left",
    "weighted_n_node_samples",
    "value",
    "split_kind",
    "_left_cat_bitset",
]


def arrays_of(model):
    arrays = {"is_categorical": model.is_categorical_}
    for i, categories in enumerate(model._categorical_encoder.categories_):
        arrays[f"categories {i}"] = categories
    for t, tree in enumerate(model.estimators_):
        arrays |= {f"{name} {t}": getattr(tree.tree_, name) for name in _TREE}
    return arrays


def forest_from(arrays):
    def numbered(name):
        return [arrays[key] for key in arrays if key.partition(" ")[0] == name]

    model = type("BaseForest", (), {"__module__": "sklearn"})()
    model.is_categorical_ = arrays["is_categorical"]
    model.n_features_in_ = len(model.is_categorical_)
    encoder = SimpleNamespace(categories_=numbered("categories"))
    model._preprocessor = SimpleNamespace(transformers_=[("categorical", encoder, None)])
    model.estimators_ = []
    for stored in zip(*map(numbered, _TREE), strict=True):
        tree = SimpleNamespace(node_count=len(stored[0]), **dict(zip(_TREE, stored, strict=True)))
        model.estimators_.append(SimpleNamespace(tree_=tree))
    return model
