"""Which torso suits a space of observations, and which of the networks' options cannot."""

from muzero.config.schema import NetworkConfig
from muzero.networks.torsos import LARGEST_SIDE, PLANAR_TORSOS
from muzero_envs.errors import InputError
from muzero_envs.spaces import Space


def choose_torso(network: NetworkConfig, space: Space) -> str:
    """For "auto": an MLP for vectors, and residual convolutions for boards and grids."""
    is_vector = len(space.encoded_shape) == 1 and not space.image_shapes
    torso = network.torso if network.torso != "auto" else "mlp" if is_vector else "residual"
    if is_vector and torso != "mlp":
        raise InputError(
            f"network.torso={torso} needs a grid, but observations are vectors. Use 'mlp'."
        )
    _check_grid_options(network, torso, space)
    _check_image_options(network, torso, space)
    return torso


def _check_grid_options(network: NetworkConfig, torso: str, space: Space) -> None:
    shape = space.encoded_shape
    is_small_grid = space.dtype == "bool" and len(shape) == 3 and max(shape[:2]) <= LARGEST_SIDE
    used = {"pooling": network.pooling and torso == "conv_mlp", "view_radius": network.view_radius}
    for key, is_used in used.items():
        if is_used and not is_small_grid:
            raise InputError(
                f"network.{key} needs planes of flags, at most {LARGEST_SIDE} wide and high."
            )
    if used["pooling"] and network.patch > 1:
        raise InputError("network.pooling needs network.patch=1.")
    if network.view_radius and torso in PLANAR_TORSOS:
        raise InputError("network.view_radius needs network.torso=mlp or conv_mlp. Set it to 0.")


def _check_image_options(network: NetworkConfig, torso: str, space: Space) -> None:
    is_image = space.dtype == "uint8" and len(space.encoded_shape) == 3
    if network.remove_background and not is_image:
        raise InputError("network.remove_background needs observations that are one uint8 image.")
    patch = network.patch if torso in ("conv_mlp", "residual") else 1
    for shape in space.image_shapes or [space.encoded_shape]:
        if len(shape) == 3 and (shape[0] % patch or shape[1] % patch):
            raise InputError(
                f"network.patch={network.patch} must divide the image's sides, {shape[:2]}."
            )
