#include "schemas/formula.hpp"

#include "schemas/text.hpp"

#include <absl/container/inlined_vector.h>
#include <re2/re2.h>

#include <charconv>
#include <cmath>

namespace troupe {

class formula::parser {
public:
  parser(formula& made, const field& given) : made_{made}, given_{given}, text_{given.text()}, rest_{text_} {
    if (text_.size() > 1000)
      given.fail("is longer than 1,000 characters");
    read_sum();
    if (!trim(rest_).empty())
      expected("+, -, *, / or %");
  }

private:
  [[noreturn]] void expected(std::string_view what) const {
    given_.fail(fmt::format("expected {} at {}", what, trim(rest_).empty() ? "the end" : in_quotes(trim(rest_))));
  }

  bool take(char sign) {
    rest_ = trim(rest_);
    const bool found = rest_.starts_with(sign);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::optional<std::string> take(const RE2& form) {
    re2::StringPiece input{rest_ = trim(rest_)};
    std::string found;
    if (!RE2::Consume(&input, form, &found))
      return std::nullopt;
    rest_ = {input.data(), input.size()};
    return found;
  }

  void emit(operation what, number operand = 0) { made_.program_.push_back({what, operand}); }

  void read_sum() {
    read_product();
    for (bool adds = false; (adds = take('+')) || take('-'); emit(adds ? operation::add : operation::subtract))
      read_product();
  }

  void read_product() {
    read_factor();
    while (true) {
      const operation what = take('*')   ? operation::multiply
                             : take('/') ? operation::divide
                             : take('%') ? operation::remainder
                                         : operation::constant;
      if (what == operation::constant)
        return;
      read_factor();
      emit(what);
    }
  }

  void read_factor() {
    static const RE2 digits{R"((\d+(?:\.\d+)?(?:[eE][-+]?\d+)?))"};
    static const RE2 plain_name{R"(([\pL_][\pL\d_.]*))"};
    static const RE2 quoted_name{"`([^`]+)`"};
    if (take('-')) {
      read_factor();
      return emit(operation::negate);
    }
    if (take('(')) {
      read_sum();
      return take(')') ? void() : expected(")");
    }
    if (const auto constant = take(digits))
      return emit(operation::constant, std::strtold(constant->c_str(), nullptr));
    auto name = take(plain_name);
    if (name && take('('))
      return read_call(*name);
    if (!name)
      name = take(quoted_name);
    if (!name)
      expected("a number, a name or (");
    emit(operation::input, static_cast<number>(made_.names_.size()));
    made_.names_.push_back(*name);
  }

  void read_call(const std::string& name) {
    constexpr std::array<std::string_view, 6> names{"min", "max", "abs", "round", "floor", "ceil"};
    constexpr std::array meanings{operation::min,   operation::max,   operation::abs,
                                  operation::round, operation::floor, operation::ceil};
    const auto* const found = std::find(names.begin(), names.end(), name);
    if (found == names.end())
      given_.fail(unknown("function", name, names));
    operation what = meanings.at(static_cast<std::size_t>(found - names.begin()));
    read_sum();
    if (what == operation::round && take(','))
      what = operation::round_to;
    else if (what < operation::negate && !take(','))
      expected("a second argument");
    if (what < operation::negate)
      read_sum();
    emit(what);
    if (!take(')'))
      expected(")");
  }

  formula& made_;
  const field& given_;
  std::string text_;
  std::string_view rest_;
};

namespace {

/// Without the noise that binary fractions leave in the last digits.
number tidied(number rough) {
  if (rough == std::floor(rough))
    return rough;
  std::array<char, 32> digits{};
  double tidy = 0;
  std::from_chars(
      digits.begin(),
      std::to_chars(digits.begin(), digits.end(), static_cast<double>(rough), std::chars_format::general, 15).ptr,
      tidy);
  return tidy;
}

} // namespace

formula::formula(const field& given) { const parser read{*this, given}; }

std::optional<number> formula::evaluate(std::span<const number> inputs) const {
  absl::InlinedVector<number, 16> stack;
  for (const auto& [what, operand] : program_) {
    if (what <= operation::input) {
      stack.push_back(what == operation::input ? inputs[static_cast<std::size_t>(operand)] : operand);
      continue;
    }
    const number right = stack.back();
    if (what < operation::negate)
      stack.pop_back();
    number& left = stack.back();
    switch (what) {
    case operation::add: left += right; break;
    case operation::subtract: left -= right; break;
    case operation::multiply: left *= right; break;
    case operation::divide: left /= right; break;
    case operation::remainder: left = std::fmod(left, right); break;
    case operation::min: left = std::min(left, right); break;
    case operation::max: left = std::max(left, right); break;
    case operation::round_to: left = std::round(tidied(left * std::pow(10.0L, right))) / std::pow(10.0L, right); break;
    case operation::negate: left = -left; break;
    case operation::abs: left = std::abs(left); break;
    case operation::round: left = std::round(tidied(left)); break;
    case operation::floor: left = std::floor(tidied(left)); break;
    default: left = std::ceil(tidied(left));
    }
  }
  return std::isfinite(static_cast<double>(stack.back())) ? std::optional{tidied(stack.back())} : std::nullopt;
}

} // namespace troupe
