"""Objects in S3."""


class S3Location:
    pass
