#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace troupe {

enum class error_code : std::uint8_t {
  bad_request,
  not_found,
  denied,
  busy,
  unavailable,
  quota_exhausted,
  lease_lost,
  incomplete,
  outcome_unknown,
};

std::string_view name_of(error_code code);
std::optional<error_code> error_code_named(std::string_view name);

struct error {
  error_code code;
  std::string message;
  std::string details = {}; ///< A packed map, or empty.
};

template <class T>
class result {
public:
  result(T value) : state_{std::move(value)} {}
  result(troupe::error failure) : state_{std::move(failure)} {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  const troupe::error& error() const { return std::get<1>(state_); }

private:
  std::variant<T, troupe::error> state_;
};

/// A packed result, or why there is none.
using answer = result<std::string>;

/// Carries an error out of nested decoding. Whoever took the input turns it back into a value.
class refusal : public std::exception {
public:
  explicit refusal(error reason) : reason_{std::move(reason)} {}
  const error& reason() const { return reason_; }
  const char* what() const noexcept override { return reason_.message.c_str(); }

private:
  error reason_;
};

template <class T>
T or_throw(result<T> outcome) {
  if (!outcome)
    throw refusal{outcome.error()};
  return std::move(*outcome);
}

template <class... Args>
[[noreturn]] void refuse(error_code code, fmt::format_string<Args...> format, Args&&... args) {
  throw refusal{{code, fmt::format(format, std::forward<Args>(args)...)}};
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  refuse(error_code::bad_request, format, std::forward<Args>(args)...);
}

} // namespace troupe
