"""ID3 from a tab-separated text file, and what it says of a melon that no training row is like."""

from pathlib import Path

import treecomp

model = treecomp.learn(Path(__file__).with_name("watermelon.txt"), target="好瓜", algorithm="id3")
print(model)
print(model.why({"纹理": "清晰", "根蒂": "稍蜷", "色泽": "浅白", "触感": "硬滑"}).iloc[0].to_dict())
