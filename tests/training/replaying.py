from egosense.runtime.recognizer import RecognizerOptions
from egosense.runtime.replay import replay_source
from egosense.runtime.results import WindowResult
from egosense.sensors.names import SENSORS
from egosense.sensors.opening import open_source


def last_window(catalog, path, sensors=SENSORS):
    options = RecognizerOptions(sensors=tuple(sensors))
    results = replay_source(catalog, open_source(str(path)), options=options)
    return [result for result in results if isinstance(result, WindowResult)][-1]


def best_label(catalog, path, sensors=SENSORS):
    return next(iter(last_window(catalog, path, sensors).scores), None)
