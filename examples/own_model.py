"""A model of your own, from this package's layers and one of PyG's, in a plain PyTorch loop."""

import torch
import torch.nn.functional as F
from torch_geometric.nn import KGEModel, SAGEConv
from torch_geometric.utils import to_undirected

import kgc_pyg
from kgc_pyg.datasets import Demo
from kgc_pyg.nn import ConvTransE, ReadEConv, RelationGraphConv
from kgc_pyg.transforms import relation_graph


class GatedSAGE(KGEModel):
    reciprocal = True  # relation r + R is the inverse of r

    def __init__(self, graph, channels):
        super().__init__(graph.num_nodes, 2 * graph.num_relations, channels)
        self.register_buffer("edges", to_undirected(graph.edge_index))
        self.register_buffer("relation_edges", relation_graph(graph.edge_index, graph.edge_type))
        self.relation_conv = RelationGraphConv(channels, channels, aggr="mean")
        self.sage = SAGEConv(channels, channels)
        self.gated = ReadEConv(channels, channels, channels)
        self.decoder = ConvTransE(channels, num_filters=8, norm=True)

    def all_tails(self, head, rel):
        h = self.relation_conv(
            self.rel_emb.weight.view(2, -1, self.hidden_channels), self.relation_edges
        )
        h = h.flatten(0, 1)
        x = self.sage(self.node_emb.weight, self.edges).tanh()
        z = self.gated(x, self.edges, h)  # [2R, N, d], from one pass of messages
        return self.decoder(z[rel, head], h[rel], candidates=x)

    def forward(self, head_index, rel_type, tail_index):
        # The evaluator repeats each query for all candidates, so score the distinct ones.
        keys, row = (head_index * self.num_relations + rel_type).unique(return_inverse=True)
        return self.all_tails(keys // self.num_relations, keys % self.num_relations)[
            row, tail_index
        ]


torch.manual_seed(0)
graph = Demo()[0]
model = GatedSAGE(graph, 32)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(30):
    for head, rel, tail in model.loader(*graph.triples("train"), batch_size=256, shuffle=True):
        optimizer.zero_grad()
        loss = F.cross_entropy(model.all_tails(head, rel), tail)
        loss += F.cross_entropy(model.all_tails(tail, rel + graph.num_relations), head)
        loss.backward()
        optimizer.step()

metrics = kgc_pyg.evaluate(model, graph)
print(metrics)
