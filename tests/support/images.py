"""Toy photos, and a tiny CNN with random weights that distinguishes them."""

import random

import torch
from PIL import Image, ImageDraw
from transformers import ConvNextImageProcessorPil, ResNetConfig, ResNetModel

COLORS = ["red", "green", "blue", "yellow"]
BACKGROUNDS = ["black", "white"]


def draw_photos(directory, count, seed):
    """Return each photo's name, color and background."""
    directory.mkdir(parents=True, exist_ok=True)
    rng, photos = random.Random(seed), []
    for number in range(count):
        color, background = rng.choice(COLORS), rng.choice(BACKGROUNDS)
        left, top, side = rng.randrange(16), rng.randrange(12), rng.randint(20, 28)
        image = Image.new("RGB", (48, 40), background)
        ImageDraw.Draw(image).ellipse((left, top, left + side, top + side), color)
        image.save(directory / f"{seed}-{number}.png")
        photos.append((f"{seed}-{number}.png", color, background))
    return photos


def write_captions(path, photos):
    """Use Flickr8k's style: a space before the full stop, and inconsistent capitalization."""
    templates = ("A {} ball lies on {} .", "a {} ball lies on {} .", "A {} ball is on {}")
    path.write_text(
        "image,caption\n"
        + "".join(f"{name},{template.format(*colors)}\n" for name, *colors in photos for template in templates)
    )
    return path


def save_cnn(directory, seed=0):
    torch.manual_seed(seed)
    ResNetModel(
        ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic")
    ).save_pretrained(directory)
    ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(directory)
    return directory
