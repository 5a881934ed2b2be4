"""Entity tables of which each process holds a share: of P, process p has rows p, p + P, and so on.

A step borrows the rows that it needs from their owners, and gives them back their gradients. Each
owner then updates its own rows, so the optimiser's work and state are shared out too.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, find
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.evaluator import Evaluator
from kgc_pyg.evaluation.sweep import inference
from kgc_pyg.nn import dispatch
from kgc_pyg.nn.protocol import device_of, entity_tables, graph_tensors
from kgc_pyg.training.parallel import world
from kgc_pyg.training.recipe import Recipe


def can_shard(model: KGEModel, recipe: Recipe) -> bool:
    """A step must read only its batch's rows, by calling the tables. A user's model may not."""
    packaged = type(model).__module__.partition(".")[0] in ("kgc_pyg", "torch_geometric")
    return world()[1] > 1 and recipe.sparse and packaged and not graph_tensors(model)


class _Share(Embedding):
    """Stands in for an entity table. Its `weight` has this process's rows."""

    def __init__(self, table: Embedding, look_up: Callable[[Tensor], Tensor]) -> None:
        super().__init__(0, table.embedding_dim)
        self.weight, self.look_up = table.weight, look_up

    def forward(self, index: Tensor) -> Tensor:
        return self.look_up(index)


class EntityShards:
    """Cuts a model's entity tables down to this process's rows, until `join`.

    All processes must make the same calls, in the same order.
    """

    def __init__(self, model: KGEModel) -> None:
        self.model, self.tables, self.device = model, entity_tables(model), device_of(model)
        self.rank, self.processes = world()
        self._longest = -(-model.num_nodes // self.processes)
        self._widths = [table.embedding_dim for table in self.tables.values()]
        for i, (name, table) in enumerate(self.tables.items()):
            table.weight.data = self.own_rows(table.weight.data).clone()
            model.set_submodule(name, _Share(table, partial(self._look_up, i)))
        self._keys = self._lent = torch.zeros(0, dtype=torch.long, device=self.device)
        self._borrowed: list[Tensor] = []
        self._sizes: tuple[list[int], list[int]] = [], []

    def is_shared(self, name: str) -> bool:
        """Whether a tensor is a share, by a name that ends as in the model's `state_dict`."""
        return any(f".{name}".endswith(f".{table}.weight") for table in self.tables)

    def own_rows(self, whole: Tensor) -> Tensor:
        return whole[self.rank :: self.processes]

    def _key(self, entities: Tensor) -> Tensor:
        """Orders entities by their owner, and then by their row there."""
        return entities % self.processes * self._longest + entities // self.processes

    def borrow(self, entities: Sequence[Tensor]) -> None:
        """Fetches rows. `entities` lists, for each process, those that it will look up."""
        count, longest = self.processes, self._longest
        keys = torch.cat([self._key(x) + i * count * longest for i, x in enumerate(entities)])
        keys = keys.unique()
        pair = keys // longest  # of the borrower and the owner
        sizes = pair.bincount(minlength=count**2).view(count, count)
        self._sizes = sizes[self.rank].tolist(), sizes[:, self.rank].tolist()
        self._keys = keys[pair // count == self.rank] % (count * longest)
        self._lent = keys[pair % count == self.rank] % longest
        lent = [table.weight.detach().index_select(0, self._lent) for table in self.tables.values()]
        self._borrowed = [x.requires_grad_() for x in self._exchange(lent, *self._sizes)]

    def give_back(self) -> None:
        """Makes the borrowed rows' gradients the sparse gradients of their owners' tables."""
        grads = [torch.zeros_like(x) if x.grad is None else x.grad for x in self._borrowed]
        for table, values in zip(self.tables.values(), self._exchange(grads, *self._sizes[::-1])):
            table.weight.grad = torch.sparse_coo_tensor(
                self._lent[None], values, table.weight.shape, check_invariants=False
            )

    def _exchange(self, rows: list[Tensor], coming: list[int], going: list[int]) -> list[Tensor]:
        """One message to each process, for all tables."""
        sent = torch.cat(rows, dim=1)
        received = sent.new_empty(sum(coming), sent.size(1))
        dist.all_to_all_single(received, sent, coming, going)
        return [x.contiguous() for x in received.split(self._widths, dim=1)]

    def _look_up(self, table: int, index: Tensor) -> Tensor:
        position, borrowed = find(self._keys, self._key(index))
        if borrowed.all():
            return F.embedding(position, self._borrowed[table])
        if torch.is_grad_enabled() or not (borrowed | (index % self.processes == self.rank)).all():
            raise InputError("While several processes train, each holds only some of the entities.")
        own = [*self.tables.values()][table].weight
        rows = F.embedding(index.masked_fill(borrowed, 0) // self.processes, own)
        rows[borrowed] = self._borrowed[table][position[borrowed]]
        return rows

    def ranks(self, graph: KnowledgeGraph, subset: Tensor, known: KnownTriples) -> Tensor:
        """Of some validation triples. Each process counts the rivals among its own entities."""
        ends = graph.valid_triples[subset, ::2].unique().to(self.device)
        listed = "valid_rivals" in graph
        rivals = graph.valid_rivals[:, subset].flatten().to(ends) if listed else ends[:0]
        self.borrow([torch.cat([ends, rivals])] * self.processes)

        def among(entities: Tensor) -> Tensor:
            evaluator = Evaluator(graph, self.device, distributed=listed, known=known)
            evaluator.entities = entities  # they must hold the answers
            with inference(self.model):
                return evaluator.ranks(dispatch.scorer(self.model), "valid", subset)

        common = among(ends)
        if listed:
            return common
        own = self.own_rows(torch.arange(graph.num_nodes, device=self.device))
        further = (among(torch.cat([own, ends]).unique()) - common).to(self.device)
        dist.all_reduce(further)
        return common + further.cpu()

    def gather(self, share: Tensor, whole: Tensor | None) -> None:
        """Copies each process's `share` of some tensor into `whole`, where that is given."""
        for rank in range(self.processes):
            size = len(range(rank, self.model.num_nodes, self.processes))
            mine = rank == self.rank
            rows = (share if mine else share.new_empty(size, share.size(1))).to(self.device)
            dist.broadcast(rows, rank)
            if whole is not None:
                whole[rank :: self.processes].copy_(rows)

    def join(self) -> None:
        """Gives every process the whole tables again."""
        for name, table in self.tables.items():
            whole = table.weight.data.new_empty(table.num_embeddings, table.embedding_dim)
            self.gather(table.weight.data, whole)
            table.weight.data = whole
            self.model.set_submodule(name, table)
