"""The direction of imports between the modules in src/, and where restricted crates may be used."""

import re
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).parents[2] / "src"

# The library's top-level modules. Each may import only those before it.
LAYERS = [
    "util",
    "types",
    "geometry",
    "backend",
    "nn",
    "model",
    "pipeline",
    "messages",
    "sensor",
    "diagnostics",
    "bag",
    "camera_pipeline",
    "synth",
    "datasets",
    "eval",
    "config",
    "startup",
    "api",
    "train",
    "ros",
    "cli",
]
# These are separate crates, in which `crate` does not refer to the library.
NON_LIBRARY_MODULES = ["bin", "build"]

# The modules and crates that a layer must not use, in addition to the later layers.
FORBIDDEN_DEPENDENCIES = {
    "geometry": {"tch", "torch_sys"},
    "sensor": {"tch", "torch_sys"},
    "nn": {"geometry", "image", "opencv"},
}
# The only modules, including their submodules, that may use each crate or keyword.
ALLOWED_USERS = {
    "r2r": ["ros"],
    "r2r_rcl": ["ros"],
    "clap": ["cli", "bin"],
    "unsafe": ["backend::torch", "ros::support", "bin"],
}

TOKEN_PATTERN = re.compile(
    r"""
    (?P<skipped> //[^\n]* | /\*.*?\*/               # comments
      | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)       # raw strings
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'        # strings and characters
    ) | \w+ | :: | \S
    """,
    re.VERBOSE | re.DOTALL,
)


def tokenize_source(source):
    """Returns the regex match of each token, except for comments and quoted literals."""
    return [match for match in TOKEN_PATTERN.finditer(source) if not match["skipped"]]


def parse_path_tree(tokens, index, prefix):
    """Returns the paths of the path or `use` tree at `tokens[index]`, and the index after it."""
    if tokens[index] == "{":
        paths, index = [], index + 1
        while tokens[index] != "}":
            subtree_paths, index = parse_path_tree(tokens, index, prefix)
            paths += subtree_paths
            index += 2 * (tokens[index] == "as")
            index += tokens[index] == ","
        return paths, index + 1
    path = [*prefix, tokens[index]]
    if tokens[index + 1] == "::" and tokens[index + 2] != "<":
        return parse_path_tree(tokens, index + 2, path)
    return [path], index + 1


def resolve_path(path, module):
    """Returns `path`, as written in `module`, with a `self` or `super` prefix made absolute."""
    if path[0] not in ("self", "super"):
        return path
    resolved = ["crate", *module]
    for segment in path:
        if segment == "super":
            resolved.pop()
        elif segment != "self":
            resolved.append(segment)
    return resolved


def find_paths(source, file_module):
    """Yields (line number, enclosing module, resolved path) for each path and `unsafe` keyword."""
    matches = tokenize_source(source)
    tokens = [*(match[0] for match in matches), ""]
    scopes = []  # For each open brace, the name of its inline module, or None.
    index = 0
    while index < len(matches):
        token, previous = tokens[index], tokens[index - 1]
        is_import = previous == "use" and token not in ("::", "<")
        is_path = token.isidentifier() and tokens[index + 1] == "::" and token != "use"
        if token == "unsafe" or is_path or is_import:
            module = [*file_module, *filter(None, scopes)]
            line_number = source.count("\n", 0, matches[index].start()) + 1
            paths, index = parse_path_tree(tokens, index, [])
            for path in paths:
                yield line_number, module, resolve_path(path, module)
            continue
        if token == "{":
            scopes.append(previous if tokens[index - 2] == "mod" else None)
        elif token == "}":
            scopes.pop()
        index += 1


def check_path(path, module):
    """Returns the rule that `module` violates by using the resolved `path`, or None."""
    layer, is_internal = module[0], path[0] == "crate"
    dependency = path[1] if is_internal and len(path) > 1 else path[0]
    if dependency in FORBIDDEN_DEPENDENCIES.get(layer, ()):
        return f"{layer} must not use {dependency}"
    if is_internal and layer in LAYERS:
        # A re-export in lib.rs, a glob or an alias of the crate root could hide any layer.
        if dependency not in LAYERS:
            return f"{'::'.join(path)} does not start with a module in LAYERS"
        if LAYERS.index(dependency) > LAYERS.index(layer):
            return f"{layer} must not use the later layer {dependency}"
    if not is_internal and dependency in ALLOWED_USERS:
        users = ALLOWED_USERS[dependency]
        if not any(f"{'::'.join(module)}::".startswith(f"{user}::") for user in users):
            return f"{dependency} is allowed only in {', '.join(users)}"
    return None


def find_violations(source, relative_path):
    """Returns a message for each violation in `source`, the text of src/`relative_path`."""
    file_module = relative_path.removesuffix(".rs").removesuffix("/mod").split("/")
    messages = [
        f"src/{relative_path}:{line_number}: {rule}"
        for line_number, module, path in find_paths(source, file_module)
        if (rule := check_path(path, module))
    ]
    return list(dict.fromkeys(messages))


def list_source_files():
    paths = sorted(path.relative_to(SOURCE_DIRECTORY) for path in SOURCE_DIRECTORY.rglob("*.rs"))
    assert paths, f"{SOURCE_DIRECTORY} has no Rust files"
    return paths


def test_every_top_level_module_has_a_layer():
    modules = {Path(path.parts[0]).stem for path in list_source_files()}
    tokens = [match[0] for match in tokenize_source((SOURCE_DIRECTORY / "lib.rs").read_text())]
    modules |= {tokens[index + 1] for index, token in enumerate(tokens) if token == "mod"}
    unlisted_modules = modules - {*LAYERS, *NON_LIBRARY_MODULES, "lib"}
    assert not unlisted_modules, f"top-level modules missing from LAYERS: {unlisted_modules}"


def test_source_files_follow_dependency_rules():
    violations = [
        violation
        for path in list_source_files()
        for violation in find_violations((SOURCE_DIRECTORY / path).read_text(), path.as_posix())
    ]
    assert not violations, "\n".join(["", *violations])


@pytest.mark.parametrize(
    ("relative_path", "source", "expected_message"),
    [
        ("bag/mod.rs", "\n\nuse crate::cli::Options;", "mod.rs:3: bag must not use the later"),
        ("bag/a.rs", "use crate::{types::{self, A as B}, eval::{c::{D, E}, *},};", "layer eval"),
        ("bag/a.rs", "pub(crate) use {std::fs, crate::{util, ros}};", "layer ros"),
        ("bag/a.rs", "fn f() { crate::train::run::<u8>(); }", "layer train"),
        ("bag/a.rs", "fn f<'a>(a: &'a u8) { g('\"', crate::cli::A, \"//\"); }", "layer cli"),
        ("bag/mod.rs", "use super::synth;", "layer synth"),
        ("bag/a/b.rs", "use super::super::{super::config::A, B};", "layer config"),
        ("bag/a.rs", "mod tests { fn f() {} } use super::super::cli;", "layer cli"),
        ("bag/a.rs", "mod tests { use super::super::super::cli; }", "layer cli"),
        ("bag/a.rs", "use crate::Labeler;", "crate::Labeler does not start with a module"),
        ("bag/a.rs", "use crate::*;", "crate::* does not start with a module"),
        ("nn/a.rs", "use crate::geometry::Plane;", "nn must not use geometry"),
        ("sensor/a.rs", "fn f(a: ::tch::Tensor) {}", "sensor must not use tch"),
        ("geometry/a.rs", "use tch as torch;", "geometry must not use tch"),
        ("cli/a.rs", "use r2r::{Node, Context};", "r2r is allowed only in ros"),
        ("config/a.rs", "#[derive(clap::Args)] struct A;", "clap is allowed only in cli, bin"),
        ("ros/mod.rs", "fn f() { unsafe { g() } }", "unsafe is allowed only in"),
    ],
)
def test_parser_detects_violation(relative_path, source, expected_message):
    (message,) = find_violations(source, relative_path)
    assert expected_message in message


@pytest.mark.parametrize(
    ("relative_path", "source"),
    [
        ("bag/a.rs", "pub(crate) use crate::{bag::A, types::{cli, B}, util};"),
        ("bag/a.rs", "use super::cli; mod tests { use super::super::eval; }"),
        ("bag/a.rs", '// crate::cli\n/* unsafe */ f("\\"crate::cli", r#"" r2r::A"#);'),
        ("backend/torch/a.rs", "unsafe fn f(a: tch::Tensor) {}"),
        ("bin/a.rs", "use clap::Parser; fn main() { unsafe { scene_labeler::cli::main() } }"),
    ],
)
def test_parser_accepts_allowed_dependency(relative_path, source):
    assert find_violations(source, relative_path) == []
