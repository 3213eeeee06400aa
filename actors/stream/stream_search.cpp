#include "actors/stream/stream_search.hpp"

#include "actors/stream/messages.hpp"

namespace troupe {
namespace {

class searcher : public std::enable_shared_from_this<searcher> {
public:
  searcher(front& node, stream_search asked, reply done)
      : node_{node}, asked_{std::move(asked)}, deadline_{node.now().steady + 10s}, done_{std::move(done)} {}

  void ask() {
    node_.ask({stream_kind_id, asked_.stream}, pack_list(stream_verb::look_back, asked_.from, asked_.to, asked_.before),
              reply{[self = shared_from_this()](answer step) {
                self->node_.run_aside(
                    [self, step = std::move(step)] { step ? self->take(value{*step}) : self->done_(step); });
              }});
  }

private:
  bool is_full() const { return found_.count() == asked_.limit || found_.size() > limits::read_bytes; }

  void take(value step) {
    std::vector<value> items;
    for (const value item : step.item(0).items())
      items.push_back(item);
    for (; !items.empty() && !is_full(); items.pop_back())
      if (const auto shown = asked_.choose(items.back()))
        found_.add().put(raw{*shown});
    const bool has_more = !items.empty() || step.item(2).boolean();
    asked_.before = step.item(1).integer() + std::ssize(items);
    if (has_more && !is_full() && node_.now().steady < deadline_ && !done_.unheard())
      return ask();
    done_(pack_list(raw{found_.as_list()}, has_more ? asked_.before : std::nullopt));
  }

  front& node_;
  stream_search asked_;
  instant deadline_;
  reply done_;
  collector found_;
};

} // namespace

void search_stream(front& node, stream_search asked, reply done) {
  std::make_shared<searcher>(node, std::move(asked), std::move(done))->ask();
}

} // namespace troupe
