#pragma once

#include <string>
#include <vector>

namespace troupe {

/// The program or one of its subcommands, as the man page and the completions show it.
struct usage {
  struct argument {
    std::vector<std::string> flags; ///< None, for one that goes by its place.
    std::string value;              ///< What to call it. Empty for a flag that takes none.
    std::string help;
    std::vector<std::string> choices;
    bool is_required;
    bool is_file;
  };

  std::string name; ///< With the names before it, as in `troupe pipeline test`.
  std::string help;
  std::vector<argument> arguments;
  std::vector<usage> subcommands;
};

std::string man_page(const usage& program);
std::string bash_completion(const usage& program);
std::string zsh_completion(const usage& program);

} // namespace troupe
