import gzip

import pytest

from sadlab.formats import Endpoint, Reading, read
from sadlab.traces import TraceError

WIRESHARK = """\
"No.","Time","Source","Destination","Protocol","Length","Info"
"1","0.0","10.0.0.1","10.0.0.2","TCP","74","50000 > 443 [SYN] Seq=0"
"2","0.1","10.0.0.2","10.0.0.1","TCP","74","443 > 50000 [SYN, ACK] Seq=0"
"3","0.2","10.0.0.1","10.0.0.2","TCP","66","50000 > 443 [ACK]"
"4","0.3","Intel_0a:0b:0c","Broadcast","ARP","42","Who has 10.0.0.9?"
"5","1.0","10.0.0.1","10.0.0.2","TLSv1.3","602","Application Data"
"6","1.1","10.0.0.2","10.0.0.1","TCP","66","443 > 50000 [ACK]"
"7","1.25","10.0.0.2","10.0.0.1","TLSv1.3","1116","Application Data"
"8","1.5","10.0.0.2","10.0.0.1","TCP","1116","[TCP Retransmission] 443 > 50000"
"9","1.6","10.0.0.1","10.0.0.2","TCP","66","50000 > 443 [ACK]"
"""
TSHARK = """\
frame.time_epoch\tipv6.src\tipv6.dst\ttcp.srcport\ttcp.dstport\tframe.len\ttcp.len\ttcp.seq\ttcp.flags
1700000000.0\t::1\t::1\t50000\t40000\t94\t0\t0\t0x0002
1700000000.5\t::1\t::1\t\t\t900\t\t\t
1700000001.0\t::1\t::1\t50000\t40000\t622\t536\t1\t0x0018
1700000001.25\t::1\t::1\t40000\t50000\t1136\t1050\t1\t0x0018
1700000001.5\t::1\t::1\t40000\t50000\t1136\t1050\t1\t0x0018
"""


def table(root, content, name="1.csv"):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root / name


@pytest.mark.parametrize(
    "content",
    [
        "time,direction\n0,1\n0.25,-1\n0.25,-1\n",
        ",timestamp,dir\n0,7.0,1.0\n1,7.25,-1.0\n2,7.25,-1.0\n",
        "\ufeffTime (s);Direction\r\n0;out\r\n0,25;In\r\n;\r\n0,25;in\r\n",
        'sep=,\nMy loads,\n\n"Time [ms]", "Size",\n"0","543",\n"250,0","-1028",\n',
        "length\tdirection\ttime_ns\n543\t1\t0\n1028\t-1\t250000000\n",
        "0,543\n0.25,-1028\n",
        "0;1\n0,25;-1\n0,25;-1\n",
        WIRESHARK,
        TSHARK,
    ],
    ids=range(9),
)
def test_a_load_reads_the_same_whoever_wrote_it(tmp_path, content):
    traces = read(table(tmp_path, content))
    assert traces.direction.tolist() == [1, -1, -1]
    assert traces.time.tolist() == [0, 0.25, 0.25]


def test_one_table_of_many_loads(tmp_path):
    content = """site,visit,time,direction,dummy
        b.org,1,5,1,False
        a.com,1,0,-1,False
        b.org,1,6,-1,True
        b.org,2,0,1,False
        unmonitored,1,0,1,False
        a.com,1,2,1,False"""
    traces = read(table(tmp_path, gzip.compress(content.encode()), "all.csv.gz"))
    assert traces.label.tolist() == [1, 0, 1, -1]
    assert traces.names == {0: "a.com", 1: "b.org"}
    assert traces.direction.tolist() == [1, -1, -1, 1, 1, 1]
    assert traces.time.tolist() == [0, 1, 0, 2, 0, 0]
    assert traces.real.tolist() == [True, False, True, True, True, True]
    table(tmp_path, content, "site/all.csv")
    with pytest.raises(TraceError, match="4 loads; give it by its own name"):
        read(tmp_path / "site")


def test_a_table_without_times_says_so(tmp_path, caplog):
    assert read(table(tmp_path, "Zeit,direction\n0,1\n")).time is None
    assert "no column for the time" in caplog.text and "Zeit" in caplog.text


def test_addresses_alone_do_not_tell_the_client(tmp_path):
    path = table(tmp_path, "time,src,dst,len\n0,10.0.0.1,10.0.0.2,514\n1,10.0.0.2,10.0.0.1,1028")
    with pytest.raises(TraceError, match="give --client"):
        read(path)
    reading = Reading(client=Endpoint.parse("10.0.0.1"))
    assert read(path, reading=reading).direction.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,direction\n0,1\n0,25,-1\n", "line 3: 3 fields.*decimal commas"),
        ("time,direction\n0,1\n\n1,0\n", "line 4: the direction is 0"),
        ("time,direction\n0,1\n1,\n", "line 3: `direction` is ''"),
        ("time,direction\n#N/A,1\n", "line 2: `time` is '#N/A'"),
        ("time,direction\n1,1\n0,1\n", "line 3: the time is earlier"),
        ("time,direction\n0,1\n9000,1\n", "name it time_ms"),
        ("time,direction\n" + "1.7E+09,1\n" * 3, "rounded to one value"),
        ("time;size\n0;-1.448\n", "line 2.*thousands"),
        ("time;size\n0;-1.000\n", "line 2.*1 or 1000"),
        ("time,size\n0,543\n1,1448\n", "no size is negative"),
        ("time,direction,size\n0,1,-543\n", "line 2: the size's sign"),
        ("site,time,direction\na,0,1\n,1,1\n", "line 3: `site` is empty"),
        ("time,t,direction\n0,0,1\n", "both `time` and `t`"),
        ("0,1,543\n", "expected a header"),
        ("time,direction\n", "no cells"),
        ("time,direction\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(TraceError, match=rf"1\.csv.*{message}"):
        read(table(tmp_path, content))
