from .data import TableFeatures as TableFeatures
from .data import read as read
from .decisions import ConformalSets as ConformalSets
from .decisions import Rules as Rules
from .decisions import Triage as Triage
from .distributions import LabelDistribution as LabelDistribution
from .experiments import Comparison as Comparison
from .experiments import compare as compare
from .learners import Logistic as Logistic
from .maxent import maxent_joint as maxent_joint
from .metrics import make_scorer as make_scorer
from .metrics import score as score
from .models import list_methods as list_methods
from .models import make_model as make_model
from .models.auto import Auto as Auto
from .models.entropy import FromProbabilities as FromProbabilities
from .models.entropy import MaxEnt as MaxEnt
from .models.wrappers import Calibrated as Calibrated
from .models.wrappers import Constrained as Constrained
from .models.wrappers import TunedThresholds as TunedThresholds
from .splits import IterativeKFold as IterativeKFold
from .splits import IterativeShuffleSplit as IterativeShuffleSplit
from .splits import train_test_split as train_test_split
from .storage import load as load
from .storage import save as save
from .tagging import Tagger as Tagger

__version__: str
