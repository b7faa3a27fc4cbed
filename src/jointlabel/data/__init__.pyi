from ._catalogue import CATALOGUE as CATALOGUE
from ._dataset import Dataset as Dataset
from ._dataset import Layout as Layout
from ._options import ReadOptions as ReadOptions
from ._read import read as read
