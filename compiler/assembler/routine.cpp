// Finds the loops of a routine: its strongly connected components, and theirs once each has lost its head.

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/assembler/flow.h"

namespace nnc64::assembler {
namespace {

class LoopFinder {
 public:
  LoopFinder(Flow& flow, Point entry, std::vector<Routine::Member>& members) : members_(members) {
    std::unordered_map<Point, int> indices{{entry, 0}};
    vertices_.push_back({entry});
    for (int from = 0; from < std::ssize(vertices_); ++from) {
      for (const Edge& edge : flow.moves(vertices_[from].point).edges) {
        if (edge.to == to_caller) continue;
        const auto [to, is_new] = indices.try_emplace(edge.to, vertices_.size());
        if (is_new) vertices_.push_back({edge.to});
        vertices_[from].successors.push_back(to->second);
        vertices_[to->second].predecessors.push_back(from);
      }
    }
  }

  void rank_all() {
    std::vector<int> all(vertices_.size());
    std::iota(all.begin(), all.end(), 0);
    rank(all, Routine::no_loop);
  }

 private:
  struct Vertex {
    Point point = 0;
    std::vector<int> successors;
    std::vector<int> predecessors;
    bool is_open = false;
  };

  // The open vertices that `start` reaches, each after those that it leads to. Closes them.
  void search(int start, std::vector<int> Vertex::*neighbours, std::vector<int>& found) {
    std::vector<std::pair<int, size_t>> path;
    if (std::exchange(vertices_[start].is_open, false)) path.emplace_back(start, 0);
    while (!path.empty()) {
      const auto [vertex, tried] = path.back();
      const std::vector<int>& next = vertices_[vertex].*neighbours;
      if (tried == next.size()) {
        found.push_back(vertex);
        path.pop_back();
      } else {
        ++path.back().second;
        if (std::exchange(vertices_[next[tried]].is_open, false)) path.emplace_back(next[tried], 0);
      }
    }
  }

  // Kosaraju's method, which finds them in the order in which control meets them.
  std::vector<std::vector<int>> components(const std::vector<int>& part) {
    std::vector<int> finished;
    for (const int vertex : part) vertices_[vertex].is_open = true;
    for (const int vertex : part) search(vertex, &Vertex::successors, finished);
    std::vector<std::vector<int>> result;
    for (const int vertex : part) vertices_[vertex].is_open = true;
    for (auto vertex = finished.rbegin(); vertex != finished.rend(); ++vertex) {
      if (vertices_[*vertex].is_open) search(*vertex, &Vertex::predecessors, result.emplace_back());
    }
    return result;
  }

  void rank(const std::vector<int>& part, int loop) {
    for (std::vector<int>& component : components(part)) {
      const int first = std::ranges::min(component, {}, [&](int vertex) { return vertices_[vertex].point; });
      if (component.size() == 1 && std::ranges::count(vertices_[first].successors, first) == 0) {
        members_.push_back({.point = vertices_[first].point, .loop = loop});
        continue;
      }
      const int head = static_cast<int>(members_.size());
      members_.push_back({.point = vertices_[first].point, .loop = head, .outer_loop = loop});
      std::erase(component, first);
      rank(component, head);
      members_[head].end = static_cast<int>(members_.size());
    }
  }

  std::vector<Routine::Member>& members_;
  std::vector<Vertex> vertices_;
};

}  // namespace

Routine::Routine(Flow& flow, Point entry) {
  LoopFinder(flow, entry, members).rank_all();
  for (int index = 0; index < std::ssize(members); ++index) ranks[members[index].point] = index;
}

std::optional<int> Routine::inner_loop(int loop, int member) const {
  int inner = members[member].loop;
  if (inner == loop) return {};
  while (members[inner].outer_loop != loop) inner = members[inner].outer_loop;
  return inner;
}

}  // namespace nnc64::assembler
