#include "runtime/rpc/client.hpp"

namespace troupe {
namespace {

[[noreturn]] void refuse_closed() { refuse(error_code::outcome_unknown, "the node closed the connection"); }

} // namespace

std::uint64_t rpc_client::send(std::string_view method, std::string_view fields) {
  queue(method, fields);
  socket_.send(std::exchange(queued_, {}));
  return last_id_;
}

std::uint64_t rpc_client::queue(std::string_view method, std::string_view fields) {
  queue_as(++last_id_, method, fields);
  return last_id_;
}

void rpc_client::queue_as(std::uint64_t id, std::string_view method, std::string_view fields) {
  thread_local packer head;
  head.clear();
  head.list(4).put_all(0, id, method).list(fields.empty() ? 0 : 1);
  if (const std::size_t size = head.size() + fields.size(); size > limits::request_bytes)
    refuse("the request has {} bytes, and the limit is {} MiB", size, limits::request_bytes / mib);
  queued_.append(head.bytes()).append(fields);
}

void rpc_client::receive_some() {
  input_.erase(0, std::exchange(input_start_, 0));
  if (!socket_.receive_some(input_))
    refuse_closed();
}

std::optional<rpc_client::response> rpc_client::take() {
  const std::string_view unread = std::string_view{input_}.substr(input_start_);
  const result<std::size_t> size = framer_.measure(unread);
  if (!size || (*size > 0 && value{unread}.size() != (value{unread}.item(0).integer() == 2 ? 3 : 4)))
    refuse(error_code::outcome_unknown, "the answer is not MessagePack-RPC; is that a node's client port?");
  if (*size == 0)
    return std::nullopt;
  input_start_ += *size;
  const value message{unread};
  if (message.size() == 3)
    return response{0, std::string{message.item(2).item(0).packed()}, std::string{message.item(1).text()}};
  const value failure = message.item(2);
  if (failure.is_nil())
    return response{message.item(1).natural(), std::string{failure.next().start(), unread.data() + *size}};
  const value details = failure.item(2);
  return response{message.item(1).natural(),
                  error{error_code_named(failure.item(0).text()).value_or(error_code::outcome_unknown),
                        std::string{failure.item(1).text()}, std::string{details.is_nil() ? "" : details.packed()}}};
}

rpc_client::response rpc_client::receive() {
  while (true) {
    if (std::optional<response> next = take())
      return std::move(*next);
    socket_.send(std::exchange(queued_, {}));
    input_.erase(0, std::exchange(input_start_, 0));
    if (!socket_.receive(input_, timeout_))
      refuse_closed();
  }
}

answer rpc_client::ask(std::string_view method, std::string_view fields) {
  send(method, fields);
  return receive().outcome;
}

std::string rpc_client::call(std::string_view method, std::string_view fields) { return or_throw(ask(method, fields)); }

} // namespace troupe
