"""The colours in which Gwyddion 2 shows an image, under the names in its menu."""

# Evenly spaced 8-bit colours, or position:colour in thousandths. It blends linearly between them.
GRADIENTS = {
    "Gwyddion.net": "0:000000 345:a8280f 687:f3c25d 1000:ffffff",
    "Gold": "000000 581c00 bc8000 fcfc80",
    "Blend1": "0:000000 200:633002 300:545145 400:39677d 600:3b9d39 800:ec9ada 1000:ffffff",
    "Blend2": (
        "0:000000 54:060e7e 167:063c5c 279:065a11 392:067806 505:5cb415 561:96c70f 618:bdba06 "
        "730:bd8d06 843:bd6606 956:bd4e06 1000:d4d4d4"
    ),
    "Blue": "000000 0000ff ffffff",
    "Blue-Cyan": "000000 0000ff 00ffff ffffff",
    "Blue-Violet": "000000 0000ff ff00ff ffffff",
    "Blue-Yellow": "0:000000 330:0000ff 500:ababab 670:ffff00 1000:ffffff",
    "Body": "000000 7e4d23 bf481e e1907b ffda9a ffffff",
    "Caribbean": "000000 001d39 005d78 009070 4ccc13 ffffff",
    "Code-V": (
        "0:05059a 89:0024c0 175:005cd5 264:01a2cf 356:00d0a6 449:01d354 545:44d600 636:9ddd00 "
        "728:e7e200 819:f5a201 917:fc5b00 1000:e90e0a"
    ),
    "Cold": "0:000000 300:2b467d 500:32679b 700:56acc4 900:e8e8e8 1000:ffffff",
    "DFit": (
        "000000 6f2280 de45ff ef45ba ff4575 ff925d ffde45 99e757 34f069 35b1b2 3672fb 8fadf2 "
        "e8e8e8 ffffff"
    ),
    "Digitalis": "0:000000 250:6a0a42 436:e45f5f 671:f6bd66 806:c3e98d 903:acd393 1000:ffffff",
    "Green": "000000 00ff00 ffffff",
    "Green-Cyan": "000000 00ff00 00ffff ffffff",
    "Green-Violet": "0:000000 330:00ff00 500:ababab 670:ff00ff 1000:ffffff",
    "Green-Yellow": "000000 00ff00 ffff00 ffffff",
    "Halcyon": "0:000000 250:030361 375:9c336c 500:ff5252 625:ff9552 750:ffe96c 1000:ffffff",
    "Maple": "0:000000 250:126107 500:e3d71c 625:fcb635 750:ff854a 875:ffa4a4 1000:ffffff",
    "NT-MDT": (
        "0:2b1722 87:532724 179:753b23 270:995224 364:b96725 455:db7b2e 551:ff9352 640:fea771 "
        "736:ffc095 829:ffd3b8 917:ffebda 1000:fffffd"
    ),
    "Neon": "a70000 a75700 ffd800 18e200 00ffff",
    "Olive": "000000 5eb075 ffffff",
    "Pink": "000000 ff14a0 ffffff",
    "Plum": "000000 571162 7e7ad2 3d9de7 ffffff",
    "Pm3d": "0:000000 167:440090 333:6400d4 667:c30000 1000:ffe400",
    "Rainbow2": "000000 ff0000 00ff00 0000ff ffffff",
    "Red": "000000 ff0000 ffffff",
    "Red-Cyan": "0:000000 330:ff0000 500:ababab 670:00ffff 1000:ffffff",
    "Red-Violet": "000000 ff0000 ff00ff ffffff",
    "Red-Yellow": "000000 ff0000 ffff00 ffffff",
    "Rust": "0:000000 287:804403 430:c87b01 574:ffa600 714:ffcd44 855:ffffb5 1000:ffffff",
    "Shame": "08082b 40404b 804924 ba296a ffffff",
    "Sky": "000000 262965 4b6477 ca7a3f fcd355 ffffff",
    "Sm2": "0c127e 06819c 0fa120 848007 a10c0e ddd5d8",
    "Spectral": (
        "000000 e20604 ff8a04 fdf304 82d42c 3eb440 55c6cb 0587d1 040c9e 6302ad 880289 000000"
    ),
    "Spectral-white": (
        "ffffff f02422 ff8800 dfd606 7fe513 4fc751 48bdc2 0587d1 141dc7 6302ad aa36aa ffffff"
    ),
    "Spring": "000000 0f614b 16a607 c1d98f ffffff",
    "Warm": "0:000000 250:7c3044 450:c22f2f 600:de7e1d 750:e3c01b 900:e8e8e8 1000:ffffff",
    "Warpp-mono": (
        "0:000000 87:470500 179:8b1400 270:c12c00 364:e74a00 455:fc6e00 551:ff9202 640:ffb417 "
        "736:ffd23d 829:ffea73 917:fff9b4 1000:fffefb"
    ),
    "Warpp-spectral": (
        "0:7f007f 87:4b0bb3 179:1f2bdf 270:055bf9 364:0191fd 457:13c3eb 549:3bebc3 640:6dfd91 "
        "736:a3f95b 829:d2e02c 917:f2b60c 1000:fe8100"
    ),
    "Wyko": (
        "0:010b6b 87:131fc1 179:2949f2 270:3f86fc 364:5ac9da 455:74fa97 551:8dfc57 640:a5cc25 "
        "736:bb8509 829:ce4a00 917:e81f01 1000:fe0d04"
    ),
    "Yellow": "000000 d4b72a ffffff",
}
