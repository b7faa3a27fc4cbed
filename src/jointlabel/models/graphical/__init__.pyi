from ._cmm import CompositeMarginals as CompositeMarginals
from ._crf import ConditionalRandomField as ConditionalRandomField
from ._ctbn import ConditionalTree as ConditionalTree
from ._mbc import MultiDimensionalBayes as MultiDimensionalBayes
from ._zhu import ZhuMaxEnt as ZhuMaxEnt
