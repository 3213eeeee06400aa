#include "actors/reply.hpp"

namespace troupe {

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
    (*this)(error{error_code::unavailable, "the actor stopped before it took up the request"});
}

} // namespace troupe
