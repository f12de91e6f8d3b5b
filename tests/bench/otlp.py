"""Counts the samples in what otlp-sink wrote: OTLP's ExportProfilesServiceRequests."""

import gzip
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from pprof import fields, packed

# The numbers of fields, in opentelemetry.proto.profiles.v1development.
REQUEST_RESOURCES, REQUEST_DICTIONARY = 1, 2
RESOURCE_SCOPES = SCOPE_PROFILES = PROFILE_SAMPLES = 2
DICTIONARY_LOCATIONS, DICTIONARY_ATTRIBUTES, DICTIONARY_STACKS = 2, 6, 7
SAMPLE_STACK, SAMPLE_TIMES = 1, 5
STACK_LOCATIONS = 1
LOCATION_ATTRIBUTES = 4

# The type of the outermost frame of a stack that the profiler gave up on.
GAVE_UP = b"abort-marker"
GRPC_HEADER = struct.Struct(">?I")


@dataclass(frozen=True)
class Sample:
    time: float
    complete: bool


def messages(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        compressed, length = GRPC_HEADER.unpack_from(data, at)
        at += GRPC_HEADER.size + length
        yield gzip.decompress(data[at - length : at]) if compressed else data[at - length : at]


def indices(message: bytes, number: int) -> list[int]:
    return list(packed(b"".join(fields(message)[number])))


def samples_of(message: bytes) -> Iterator[Sample]:
    request = fields(message)
    dictionary = fields(request[REQUEST_DICTIONARY][0])

    def is_complete(stack: int) -> bool:
        outermost = indices(dictionary[DICTIONARY_STACKS][stack], STACK_LOCATIONS)[-1]
        attributes = indices(dictionary[DICTIONARY_LOCATIONS][outermost], LOCATION_ATTRIBUTES)
        return not any(GAVE_UP in dictionary[DICTIONARY_ATTRIBUTES][at] for at in attributes)

    level = request[REQUEST_RESOURCES]
    for number in (RESOURCE_SCOPES, SCOPE_PROFILES, PROFILE_SAMPLES):
        level = [child for parent in level for child in fields(parent)[number]]
    for sample in map(fields, level):
        complete = is_complete(sample[SAMPLE_STACK][0])
        for (nanoseconds,) in struct.iter_unpack("<Q", b"".join(sample[SAMPLE_TIMES])):
            yield Sample(nanoseconds / 1e9, complete)


def samples(data: bytes) -> list[Sample]:
    return [sample for message in messages(data) for sample in samples_of(message)]
