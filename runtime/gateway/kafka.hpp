#pragma once

#include "runtime/rpc/client.hpp"
#include "schemas/pipeline.hpp"

#include <stop_token>

namespace troupe {

/// Tells of something that is wrong and may pass.
using complaint = std::function<void(const std::string&)>;

/// Feeds a pipeline from its topics until it is stopped. An offset is committed only once its
/// message is stored, and a message that comes again gives the same ids. Throws a refusal.
void read_kafka(rpc_client& node, const std::string& pipeline, const kafka_reader& reader, const complaint& complain,
                const std::stop_token& stop);

/// Sends messages to one topic.
class kafka_producer {
public:
  struct message {
    std::string_view key;
    std::string_view id;
    std::string body;
  };

  /// Throws a refusal, as `send` does unless the brokers have every message.
  kafka_producer(const kafka_target& target, complaint complain);
  ~kafka_producer();

  void send(const std::vector<message>& messages, const std::stop_token& stop);

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe
