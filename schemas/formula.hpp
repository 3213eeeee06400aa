#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// Arithmetic on named numbers: + - * / %, brackets, and abs, round, floor, ceil, min and max. A
/// name with other signs in it goes between backquotes.
class formula {
public:
  /// Throws a refusal.
  explicit formula(const field& given);

  const std::vector<std::string>& names() const { return names_; }
  /// Takes a number for each name. Nothing if the result is not finite. A fraction is rounded to
  /// 15 digits, so that 3 * 1.1 is 3.3.
  std::optional<number> evaluate(std::span<const number> inputs) const;

private:
  class parser;
  enum class operation : std::uint8_t {
    constant,
    input,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    min,
    max,
    round_to,
    negate,
    abs,
    round,
    floor,
    ceil
  };
  struct instruction {
    operation what;
    number operand = 0;
  };

  std::vector<instruction> program_; ///< Operands first.
  std::vector<std::string> names_;
};

} // namespace troupe
