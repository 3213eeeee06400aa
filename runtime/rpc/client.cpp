#include "runtime/rpc/client.hpp"

namespace troupe {

std::uint64_t rpc_client::send(std::string_view method, std::string_view fields) {
  queue(method, fields);
  socket_.send(std::exchange(queued_, {}));
  return last_id_;
}

std::uint64_t rpc_client::queue(std::string_view method, std::string_view fields) {
  packer out;
  out.list(4).put_all(0, ++last_id_, method).list(fields.empty() ? 0 : 1).put(raw{fields});
  if (out.size() > limits::request_bytes)
    refuse("the request has {} bytes, and the limit is {} MiB", out.size(), limits::request_bytes / mib);
  if (queued_.empty())
    queued_ = out.take();
  else
    queued_ += out.bytes();
  return last_id_;
}

rpc_client::response rpc_client::receive() {
  while (true) {
    const std::string_view unread = std::string_view{input_}.substr(input_start_);
    const result<std::size_t> size = framer_.measure(unread);
    if (!size || (*size > 0 && value{unread}.size() != (value{unread}.item(0).integer() == 2 ? 3 : 4)))
      refuse(error_code::outcome_unknown, "the answer is not MessagePack-RPC; is that a node's client port?");
    if (*size == 0) {
      socket_.send(std::exchange(queued_, {}));
      input_.erase(0, std::exchange(input_start_, 0));
      if (!socket_.receive(input_, timeout_))
        refuse(error_code::outcome_unknown, "the node closed the connection");
      continue;
    }
    input_start_ += *size;
    const value message{unread};
    if (message.size() == 3)
      return {0, std::string{message.item(2).item(0).packed()}, std::string{message.item(1).text()}};
    const value failure = message.item(2);
    if (failure.is_nil())
      return {message.item(1).natural(), std::string{message.item(3).packed()}};
    const value details = failure.item(2);
    return {message.item(1).natural(),
            error{error_code_named(failure.item(0).text()).value_or(error_code::outcome_unknown),
                  std::string{failure.item(1).text()}, std::string{details.is_nil() ? "" : details.packed()}}};
  }
}

answer rpc_client::ask(std::string_view method, std::string_view fields) {
  send(method, fields);
  return receive().outcome;
}

std::string rpc_client::call(std::string_view method, std::string_view fields) {
  answer outcome = ask(method, fields);
  if (!outcome)
    throw refusal{outcome.error()};
  return std::move(*outcome);
}

} // namespace troupe
