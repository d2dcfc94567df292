from .api import index as index
from .api import rank_partners as rank_partners
from .api import segment as segment
from .coseg.classic.array_api import cosegment_pair as cosegment_pair
from .coseg.classic.array_api import higher_order_cut as higher_order_cut
from .coseg.classic.parameters import Parameters as Parameters
from .discovering import Discovery as Discovery
from .discovering import discover as discover
from .features.io.photo import Photo as Photo
from .learning import evaluate as evaluate
from .learning import train as train
from .models.errors import CocutError as CocutError
from .models.model import Model as Model
from .ranker.discovery import DiscoveredObject as DiscoveredObject
from .ranker.index.query import Indexed as Indexed
from .ranker.results import Finding as Finding
from .ranker.results import Instance as Instance
from .ranker.results import Partner as Partner
from .ranker.results import Segmentation as Segmentation
from .ranker.results import Skipped as Skipped
from .results import Partners as Partners
from .results import Result as Result

__version__: str
