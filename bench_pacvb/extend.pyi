# The names of `bench_pacvb.extend`, by purpose. lazy-loader reads this file, as type checkers do.
# ruff: noqa: I001

# Writing a backend
from ._support.evaluations import count_evaluations as count_evaluations
from ._support.item_streams import item_streams as item_streams
from ._support.item_streams import next_exponential as next_exponential
from ._support.item_streams import next_normal as next_normal
from ._support.item_streams import next_uniform as next_uniform
from ._support.native import native as native
from ._support.numerics import Array as Array
from ._support.numerics import blocks as blocks
from ._support.numerics import full_precision as full_precision
from ._support.numerics import random_stream as random_stream
from ._support.numerics import serial_blas as serial_blas
from ._support.progress import tracked as tracked
from ._support.spreading import spread as spread
from .core.backend import backend_named as backend_named
from .core.errors import Diverged as Diverged
from .core.settings import scaled as scaled
from .core.settings import setting as setting
from .distributions.low_rank import LowRankNormal as LowRankNormal
from .distributions.normal import Normal as Normal
from .online.game import Game as Game
from .posteriors.guards import runaways as runaways

# Capabilities, which a problem offers and a backend requires
from .core.block_capabilities import BoundedByBlocks as BoundedByBlocks
from .core.block_capabilities import ConjugateBlocks as ConjugateBlocks
from .core.capabilities import Differentiable as Differentiable
from .core.capabilities import FastOnHost as FastOnHost
from .core.capabilities import GaussianClosedForm as GaussianClosedForm
from .core.capabilities import HingeMargins as HingeMargins
from .core.capabilities import Minibatched as Minibatched
from .core.capabilities import Plantable as Plantable
from .core.capabilities import Plateaued as Plateaued
from .core.gaussian_capabilities import Reparameterised as Reparameterised
from .core.capabilities import Steerable as Steerable
from .core.capabilities import StoredMargins as StoredMargins
from .core.gaussian_capabilities import Curved as Curved
from .core.gaussian_capabilities import ListedMargins as ListedMargins
from .core.gaussian_capabilities import LowRankClosedForm as LowRankClosedForm
from .core.index_capability import SquaredIndex as SquaredIndex
from .core.network_capabilities import Layered as Layered
from .core.network_capabilities import Turnable as Turnable
from .core.table_capabilities import ClassErrors as ClassErrors
from .core.table_capabilities import RankedRows as RankedRows
from .core.table_capabilities import SquaredEntries as SquaredEntries
from .core.table_capabilities import SummedSquares as SummedSquares
from .distributions.normal import KnowsKL as KnowsKL
from .posteriors.exact import Solvable as Solvable

# What capabilities hand over
from .core.capabilities import ExpectedRisk as ExpectedRisk
from .core.capabilities import Steering as Steering
from .core.network_capabilities import Axes as Axes
from .distributions.normal import KLGradient as KLGradient
from .distributions.triangles import Quadratic as Quadratic
from .priors.factor import FactorPrior as FactorPrior
from .priors.sparse import SparsePrior as SparsePrior
from .priors.informed_factor import InformedFactorPrior as InformedFactorPrior

# The parts of classification and regression
from .losses.base import Loss as Loss
from .models.base import Model as Model
from .priors.base import Prior as Prior

# Posteriors
from .core.assessment import Assessment as Assessment
from .posteriors.base import Posterior as Posterior
from .posteriors.divergence import Divergence as Divergence
from .posteriors.factorised import Factorised as Factorised
from .posteriors.fresh_draws import FreshDraws as FreshDraws
from .posteriors.low_rank import LowRankGaussian as LowRankGaussian
from .posteriors.weights import Weights as Weights

# Writing a bound
from .bounds.bound import Bound as Bound
