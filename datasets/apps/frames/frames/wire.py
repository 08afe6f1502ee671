PING, NOTE, TOPIC, PIN = 1, 2, 3, 4
HEADER = 2
MAX_PAYLOAD = 255


class Rejected(Exception):
    pass


def pack(kind: int, payload: bytes) -> bytes:
    if len(payload) > MAX_PAYLOAD:
        raise Rejected("the payload is too long")
    return bytes([kind, len(payload)]) + payload


def unpack(stream: bytes) -> list[tuple[int, bytes]]:
    frames = []
    while stream:
        if len(stream) < HEADER or len(stream) < HEADER + stream[1]:
            raise Rejected("the frame is cut short")
        end = HEADER + stream[1]
        frames.append((stream[0], stream[HEADER:end]))
        stream = stream[end:]
    return frames
