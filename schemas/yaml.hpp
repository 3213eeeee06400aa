#pragma once

#include "schemas/field.hpp"

#include <functional>

namespace troupe {

/// Gives the value of an environment variable, if it is set.
using environment = std::function<std::optional<std::string>(const std::string& name)>;

/// Reads a cluster file's text. `${NAME}` is replaced inside each scalar, so a value from the
/// environment is never read as YAML; `$${` stands for a literal `${`. Throws a refusal.
document read_yaml(std::string_view text, const environment& variables);

/// The inverse of `read_yaml`, but for comments and layout.
std::string to_yaml(value written);

/// Packs one YAML or JSON value as typed in the shell, with bare scalars resolved.
std::string from_yaml(std::string_view text);

} // namespace troupe
