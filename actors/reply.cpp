#include "actors/reply.hpp"

namespace troupe {

namespace {

/// An empty map, which no other error has for its details.
constexpr std::string_view not_now_mark = "\x80";

} // namespace

error not_now(std::string message, error_code code) { return {code, std::move(message), std::string{not_now_mark}}; }
bool is_not_now(const error& failure) { return failure.details == not_now_mark; }

reply& reply::operator=(reply&& other) noexcept {
  const reply replaced{std::move(*this)};
  to_ = std::exchange(other.to_, nullptr);
  gone_ = std::move(other.gone_);
  doubtful_ = other.doubtful_;
  return *this;
}

reply::~reply() {
  if (!to_)
    return;
  if (doubtful_)
    (*this)(error{error_code::outcome_unknown, "the actor stopped after the request had begun"});
  else
    (*this)(not_now("the actor stopped before it took up the request"));
}

} // namespace troupe
