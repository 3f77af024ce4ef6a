"""The child process that exports the default bundle's large graphs."""

import logging
from pathlib import Path

import transformers

from egosense.errors import InputError
from egosense.models.encoders import siglip, whisper
from egosense.runtime.bundle import AudioSpec, Bundle, Manifest, VideoSpec, WordsSpec
from egosense.training.export.audio import export_audio
from egosense.training.export.download import fetch
from egosense.training.export.video import export_video
from egosense.training.export.words import export_words

log = logging.getLogger(__name__)


def export_default(folder: Path) -> None:
    siglip_folder, whisper_folder = fetch([siglip.WEIGHTS, whisper.WEIGHTS])
    # Each tower would list the other's weights as unexpected.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    log.info("[1/3] Converting the video model")
    graphs = {"video": export_video(siglip.SiglipFrames(siglip_folder), folder)}
    log.info("[2/3] Converting the audio model")
    graphs["audio"] = export_audio(whisper.WhisperSounds(whisper_folder), folder)
    log.info("[3/3] Converting the text model")
    tokenizer_file = siglip_folder / "tokenizer.model"
    graphs["words"] = export_words(siglip.SiglipWords(siglip_folder), tokenizer_file, folder)
    manifest = Manifest(
        video=VideoSpec(identity=f"{siglip.WEIGHTS.identity}/picture/rgb224", width=768),
        audio=AudioSpec(
            identity=f"{whisper.WEIGHTS.identity}/layer{whisper.LAYERS}/mel80/0.5s", width=2 * 512
        ),
        words=WordsSpec(identity=f"{siglip.WEIGHTS.identity}/text", width=768),
        graphs=graphs,
    )
    Bundle(folder, manifest).write_manifest()


def export_or_explain(folder: Path) -> None:
    try:
        export_default(folder)
    except OSError as error:
        raise InputError(
            f"Could not prepare the models ({error}). Free some disk space, or set EGOSENSE_CACHE "
            "to another folder, and run again."
        ) from error
