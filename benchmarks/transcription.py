"""whisper-tiny's word error after each setting: python -m benchmarks.transcription CLEAN NOISY

The reference is model-labelled: what the same model hears in the clean file. Files are 16 kHz.
"""

import sys
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import bayesden

MODEL, RATE = "openai/whisper-tiny", 16000
# Far more than a clip holds. It ends a transcript that loops.
MOST_TOKENS = 60
SETTINGS = {
    "None: the noisy input": {"max_reduction": 0},
    "The default": {},
    "`--prior speech`": {"prior": "speech"},
    "`--max-reduction 6`": {"max_reduction": 6},
    "`--max-reduction 12`": {"max_reduction": 12},
}


def main(clean_folder: Path, noisy_folder: Path) -> None:
    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)

    def heard(clips: list[np.ndarray]) -> list[str]:
        features = processor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        batches = (
            model.generate(batch, language="en", max_new_tokens=MOST_TOKENS)
            for batch in features.split(16)
        )
        return [
            processor.tokenizer.normalize(text)
            for tokens in batches
            for text in processor.batch_decode(tokens, skip_special_tokens=True)
        ]

    paths = sorted(clean_folder.iterdir())
    reference = heard([soundfile.read(path)[0] for path in paths])
    noisy = [soundfile.read(noisy_folder / path.name)[0] for path in paths]
    print("| Denoising | Word error |\n|---|---|")
    for name, options in SETTINGS.items():
        texts = heard([bayesden.denoise(clip, RATE, **options).signal for clip in noisy])
        print(f"| {name} | {jiwer.wer(reference, texts):.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
